import { CODE } from '../protocol/codes.js';
import { isRequest, type Message, notification, type RpcRequest } from '../protocol/messages.js';
import { ERROR_KEY, META, metaOf } from '../protocol/meta.js';
import { MODERN_VERSION } from '../protocol/versions.js';
import { stringifyJson } from '../text/exact-json.js';
import { isObject } from '../text/json.js';

const CANCELLED = 'notifications/cancelled';
const LISTEN = 'subscriptions/listen';
const LISTS = ['tools', 'prompts', 'resources'];
const REPLAY_ID = 'signalbox-replay-';
/** These reach a server. The gateway answers all others by itself, so they can be asked again. */
const FORWARDED = ['tools/call', 'prompts/get', 'resources/read', 'completion/complete'];
const STATE_LOST =
  'Warning: The shared runtime was restarted since your last call, so its servers have lost their state.';

const keyOf = (id: unknown) => stringifyJson(id ?? null);

/** The part of a client's session that must be replayed to the next runtime if this one ends. */
export class SessionState {
  lastQuestion = 0;
  /** The next result of a call is to say that the servers have lost their state. */
  owesWarning = false;
  readonly #open = new Map<string, RpcRequest>();
  readonly #questions = new Set<unknown>();
  readonly #acknowledged = new Set<string>();
  /** The requests that set the session up, by what each sets. The gateway bounds the subscriptions that it grants. */
  readonly #setUp = new Map<string, RpcRequest>();
  #isInitialized = false;
  #hasCalled = false;

  /** Whether a request other than a subscription stream waits for its reply. */
  get isWaiting(): boolean {
    for (const { method } of this.#open.values()) if (method !== LISTEN) return true;
    return false;
  }

  noteFromClient(message: Message): void {
    if (isRequest(message)) {
      // A call's arguments are not kept: it is never sent again.
      const { id, method, params } = message;
      const kept = FORWARDED.includes(method) ? { id, method, params: { _meta: params?._meta } } : message;
      this.#open.set(keyOf(id), kept);
    } else if (message.method === undefined) this.#questions.delete(message.id);
    else if (message.method === CANCELLED) this.#forget(message.params?.requestId);
    else if (message.method === 'notifications/initialized') this.#isInitialized = true;
  }

  /**
   * Returns what the client is to get in its place, if anything. A runtime that `isLeaving` ends no subscription
   * stream.
   */
  fromRuntime(message: Message, isLeaving: boolean): Message | undefined {
    const { id, method, params } = message;
    if (method === undefined) return this.#takeReply(message, isLeaving);
    if (id !== undefined) {
      this.#questions.add(id);
      this.lastQuestion = Number(id);
    } else if (method === CANCELLED) this.#questions.delete(params?.requestId);
    else if (method === 'notifications/subscriptions/acknowledged') {
      const key = keyOf(metaOf(params)[META.subscriptionId]);
      if (this.#acknowledged.has(key)) return undefined;
      this.#acknowledged.add(key);
    }
    return message;
  }

  /** The runtime has gone. Returns what the client must be told. */
  lose(): object[] {
    const withdrawn = Array.from(this.#questions, (requestId) => notification(CANCELLED, { requestId }));
    this.#questions.clear();
    this.owesWarning ||= this.#hasCalled;
    const text = 'The shared runtime ended before it answered. The request may have run: check before you repeat it.';
    const lost = [...this.#open.values()].filter(({ method }) => FORWARDED.includes(method));
    return [...withdrawn, ...lost.map((request) => this.#fail(request, 'connection-lost', 'unknown', text))];
  }

  /** No runtime could be had. Returns the replies to all that waits. */
  refuse(problem: string): object[] {
    const text = `The shared runtime could not be started: ${problem} Nothing was run.`;
    const waiting = [...this.#open.values()].filter(({ method }) => method !== LISTEN);
    return waiting.map((request) => this.#fail(request, 'unavailable', 'not-sent', text));
  }

  /**
   * The messages that restore the session in a new runtime, and those that tell the client that its lists may differ.
   */
  resume(): { toRuntime: object[]; toClient: object[] } {
    const [handshake, ...settings] = Array.from(this.#setUp.values(), (request, index) => ({
      ...request,
      id: `${REPLAY_ID}${index}`,
    }));
    const initialized = this.#isInitialized ? [notification('notifications/initialized')] : [];
    const changed = (list: string, params?: object) => notification(`notifications/${list}/list_changed`, params);
    const toClient = this.#isInitialized ? LISTS.map((list) => changed(list)) : [];
    for (const { id, params } of this.#open.values()) {
      const filter = this.#acknowledged.has(keyOf(id)) && isObject(params?.notifications) ? params.notifications : {};
      for (const list of LISTS) {
        if (filter[`${list}ListChanged`]) toClient.push(changed(list, { _meta: { [META.subscriptionId]: id } }));
      }
    }
    return {
      toRuntime: [...(handshake ? [handshake] : []), ...initialized, ...settings, ...this.#open.values()],
      toClient,
    };
  }

  #takeReply(reply: Message, isLeaving: boolean): Message | undefined {
    if (typeof reply.id === 'string' && reply.id.startsWith(REPLAY_ID)) return undefined;
    const request = this.#open.get(keyOf(reply.id));
    if (request?.method === LISTEN && isLeaving) return undefined;
    this.#forget(reply.id);
    const { result } = reply;
    if (!request || !isObject(result)) return reply;
    const { method, params } = request;
    if (method === 'initialize' || method === 'logging/setLevel') this.#setUp.set(method, request);
    else if (method === 'resources/subscribe') this.#setUp.set(keyOf(params?.uri), request);
    else if (method === 'resources/unsubscribe') this.#setUp.delete(keyOf(params?.uri));
    if (method !== 'tools/call') return reply;
    this.#hasCalled = true;
    if (!this.owesWarning || !Array.isArray(result.content)) return reply;
    this.owesWarning = false;
    return { ...reply, result: { ...result, content: [...result.content, { type: 'text', text: STATE_LOST }] } };
  }

  #forget(id: unknown): void {
    this.#open.delete(keyOf(id));
    this.#acknowledged.delete(keyOf(id));
  }

  #fail({ id, method, params }: RpcRequest, code: string, delivery: string, text: string): object {
    this.#forget(id);
    if (method !== 'tools/call') {
      return { jsonrpc: '2.0', id, error: { code: CODE.internal, message: text, data: { code, delivery } } };
    }
    const result = { content: [{ type: 'text', text }], isError: true, _meta: { [ERROR_KEY]: { code, delivery } } };
    const isModern = metaOf(params)[META.version] === MODERN_VERSION;
    return { jsonrpc: '2.0', id, result: isModern ? { resultType: 'complete', ...result } : result };
  }
}
