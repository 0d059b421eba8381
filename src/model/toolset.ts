import type { CallOptions } from '../contract/options.js';
import type { View } from '../contract/runtime.js';
import { isObject } from '../text/json.js';
import { Dispatcher } from './dispatcher.js';
import type { Provider, ProviderCall, ProviderResult, ProviderTool } from './providers/types.js';

export interface ToolsetOptions<P extends Provider = Provider> {
  provider: P;
  /**
   * Starts the model with a search tool, and appends what it finds. `'auto'` does so past 20,000 tokens of definitions
   * or past the provider's limit on their number. By default, only past that limit.
   */
  defer?: boolean | 'auto';
  /** The callable names of tools that are never deferred, besides those that the config names. */
  alwaysLoad?: string[];
  /** `false` for a model that cannot see. */
  images?: boolean;
  /** Who calls. It appears in events, approvals, hooks and the audit log, and no other caller can read its results. */
  caller?: string;
}

export interface Toolset<P extends Provider = Provider> {
  /** The definitions for the next request. They are the same, byte for byte, until the surface changes. */
  tools(): ProviderTool<P>[];
  /**
   * Runs a model's call. A failure becomes a result that tells the model what happened.
   * Rejects only if `call` is not in this provider's shape.
   */
  dispatch(call: ProviderCall<P>, options?: Omit<CallOptions, 'caller'>): Promise<ProviderResult<P>>;
}

/** The tools of a runtime or a view in one provider's shape. With `defer`, make one for each conversation. */
export function createToolset<P extends Provider>(view: View, options: ToolsetOptions<P>): Toolset<P> {
  const dispatcher = new Dispatcher(view, options);
  const { format } = dispatcher;
  return {
    tools: () => dispatcher.tools(),
    async dispatch(call, callOptions) {
      if (!isObject(call) || !format.isCall(call)) {
        throw new TypeError(`A toolset for ${options.provider} dispatches ${format.callShape}.`);
      }
      const { answer } = await dispatcher.answer(format.read(call), callOptions);
      return format.answer(call, answer);
    },
  };
}
