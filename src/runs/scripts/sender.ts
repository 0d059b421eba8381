import type { ScriptCall } from '../../../workers/script-messages.js';
import { isTrustedAs } from '../../config/rules/annotations.js';
import type { FaceRequest, StoredTarget } from '../../contract/face.js';
import { internalsOf } from '../../contract/internals.js';
import type { CallOutcome, ErrorCode } from '../../contract/outcome.js';
import type { ToolEntry } from '../../contract/registry.js';
import type { View } from '../../contract/view.js';
import { targetOf } from '../../ledger/target.js';
import { partsOf } from '../../operations/parts.js';
import { isVisibleTo } from '../../protocol/apps.js';
import { parseJson } from '../../text/exact-json.js';
import { messageOf } from '../../text/printable.js';
import { toolMeant } from './names.js';

export interface SendOptions {
  signal: AbortSignal;
  key: string | undefined;
  /** From then on, its server could have it. */
  onSent(): void;
  /** May come first, while the ledger stores the outcome. */
  onSuccess(sent: Sent): void;
}

export interface Sent {
  name: string;
  outcome: CallOutcome;
}

/** Sends a run's calls through the view that it was handed. */
export class Sender {
  readonly #view: View;
  readonly #face: Pick<FaceRequest, 'run' | 'caller'>;

  constructor(view: View, face: Pick<FaceRequest, 'run' | 'caller'>) {
    this.#view = view;
    this.#face = face;
  }

  /** The host has not put a `call` of its own in between, which could change an outcome. */
  get isUnwrapped(): boolean {
    return this.#view.call === internalsOf(this.#view).original.call;
  }

  find(request: ScriptCall): { name: string; isRead: boolean } {
    const { name, tool } = this.#meant(request);
    return { name, isRead: tool !== undefined && isTrustedAs('readOnlyHint', tool, this.#specOf(tool)) };
  }

  /** Also for a server that has never listed its tools. */
  serverOf(request: ScriptCall): string | undefined {
    const { name, tool } = this.#meant(request);
    return tool ? (tool.server ?? undefined) : partsOf(this.#view).registry.directory.serverOf(name)?.spec.name;
  }

  /** Missing where only the host's own `call` knows the name. */
  targetOf(request: ScriptCall): StoredTarget | undefined {
    const { tool } = this.#meant(request);
    const { tools } = internalsOf(this.#view).original.snapshot();
    const isOurs = tool && (tools === this.#view.snapshot().tools || tools.some(({ name }) => name === tool.name));
    return isOurs ? targetOf(tool, this.#specOf(tool)) : undefined;
  }

  /** Never rejects. */
  async send(request: ScriptCall, options: SendOptions): Promise<Sent> {
    const first = await this.#send(request, options);
    const isUnknown = !first.outcome.ok && first.outcome.error.code === 'unknown-tool';
    // A loose spelling can be looked up only once its server has listed its tools, which the router has now waited for.
    return isUnknown && this.find(request).name !== first.name ? this.#send(request, options) : first;
  }

  async #send(request: ScriptCall, { signal, key, onSent, onSuccess }: SendOptions): Promise<Sent> {
    const { name, tool } = this.#meant(request);
    const refuse = (code: ErrorCode, why: string) => {
      const error = { code, delivery: 'not-sent', message: `${why} The call did not run.` } as const;
      return { name, outcome: { ok: false, error } as const };
    };
    if (tool && !isVisibleTo('model', tool.definition))
      return refuse('denied', `Only its server's page may call ${name}.`);
    let args: unknown;
    try {
      args = parseJson(request.args);
    } catch (error) {
      return refuse('invalid-arguments', `The arguments of ${name} cannot be read: ${messageOf(error)}.`);
    }
    try {
      const { run, caller } = this.#face;
      const face: FaceRequest = { run, caller, step: request.number, onRequestId: onSent };
      if (this.isUnwrapped) face.onSuccess = (outcome) => onSuccess({ name, outcome });
      return { name, outcome: await this.#view.call(name, args, { signal, key, face }) };
    } catch (error) {
      const message = `The host's call() failed for ${name}: ${messageOf(error)}. The call may have run.`;
      return { name, outcome: { ok: false, error: { code: 'internal', delivery: 'unknown', message } } as const };
    }
  }

  #meant(request: ScriptCall) {
    return toolMeant(request, this.#view.snapshot().tools);
  }

  #specOf({ server }: ToolEntry) {
    return partsOf(this.#view).config.servers.find(({ name }) => name === server);
  }
}
