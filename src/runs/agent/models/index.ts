import { addAbortListener } from 'node:events';
import type { Network } from '../../../connection/http/network.js';
import { LONGEST_TIMER_MS } from '../../../contract/timers.js';
import { lazy } from '../../../process/lazy.js';
import { formatDuration } from '../../../text/printable.js';
import { toWellFormed } from '../../../toolsets/builtins/tokens.js';
import { EmptyReply, ReplyTimeout } from '../faults.js';
import type { AgentOptions } from '../options.js';
import { reply } from '../records.js';
import { invalidReplyError, type Model } from './model.js';
import { withValidCalls } from './repair.js';

const DEFAULT_REPLY_TIMEOUT_MS = 60 * 60 * 1000;
/** The SDKs' own timers end this much after ours, whose error names the option and counts as transient. */
const SDK_TIMEOUT_LAG_MS = 1000;

const MODELS = {
  anthropic: { sdk: '@anthropic-ai/sdk', load: lazy(() => import('./anthropic.js')) },
  openai: { sdk: 'openai', load: lazy(() => import('./openai-chat.js')) },
  'openai-responses': { sdk: 'openai', load: lazy(() => import('./openai-responses.js')) },
};

export async function connectModel(options: AgentOptions, network: Network): Promise<Model> {
  const { sdk, load } = MODELS[options.provider];
  const { connect } = await load().catch((error) => {
    // The command line's bundle loads it with `require`.
    if (!['ERR_MODULE_NOT_FOUND', 'MODULE_NOT_FOUND'].includes(error?.code)) throw error;
    throw new Error(`The provider ${options.provider} needs its SDK. Run: npm install ${sdk}`, { cause: error });
  });
  const wantedMs = options.replyTimeoutMs ?? DEFAULT_REPLY_TIMEOUT_MS;
  const timeout = Math.ceil(Math.min(wantedMs, LONGEST_TIMER_MS - SDK_TIMEOUT_LAG_MS));
  const tooSlow = `no reply came within ${formatDuration(timeout)}. The option replyTimeoutMs (--reply-timeout) gives it longer`;
  // The same `provider` picks the model and the shape of the tools.
  const model = connect(
    { ...options, system: options.system && toWellFormed(options.system) },
    { fetch: (url, init) => network.fetch(url as string | URL, init), timeout: timeout + SDK_TIMEOUT_LAG_MS },
  ) as Model;
  return async (asked, signal) => {
    // OpenAI's SDK leaves a listener on the signal of every request, so each gets a signal of its own.
    signal?.throwIfAborted();
    const request = new AbortController();
    const listener = signal && addAbortListener(signal, () => request.abort(signal.reason));
    // The timeout of OpenAI's SDK ends with the headers.
    const timer = setTimeout(() => request.abort(new ReplyTimeout(tooSlow)), timeout);
    const answer = await model({ ...asked, turns: withValidCalls(asked.turns) }, request.signal)
      .catch((error) => Promise.reject(request.signal.reason ?? error))
      .finally(() => {
        clearTimeout(timer);
        listener?.[Symbol.dispose]();
      });
    // A reply that is recorded unchecked could make the transcript unreadable.
    const { data } = reply.safeParse(answer);
    if (!data) throw invalidReplyError();
    if (data.stop === 'done' && data.calls.length === 0 && data.text.trim() === '')
      throw new EmptyReply('its reply is empty');
    return data;
  };
}
