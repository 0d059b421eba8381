import { setMaxListeners } from 'node:events';
import type { Progress } from '@modelcontextprotocol/client';
import type { Fault, Reply, Waiter } from '../../contract/connection.js';
import type { Cause } from '../../contract/registry.js';
import { ChurnMap } from '../../process/churn.js';
import type { Message, Params } from '../../protocol/messages.js';
import { META, metaOf } from '../../protocol/meta.js';
import { roundIntegers } from '../../text/exact-json.js';
import { cutOff, notJson, replyIn } from './reply.js';
import type { Sending, Transport } from './transport.js';

const GIVEN_UP: Cause = { kind: 'timeout', message: 'It was given up.' };
const STREAM_CANCELLED = cutOff(true, { kind: 'protocol', message: 'It cancelled the subscription.' });

class Pending implements Sending {
  sent = false;
  onSettled: Sending['onSettled'] = undefined;
  readonly #table: ChurnMap<number, Pending>;
  readonly #resolve: (reply: Reply) => void;

  constructor(
    readonly id: number,
    readonly waiter: Waiter,
    readonly headers: Record<string, string> | undefined,
    table: ChurnMap<number, Pending>,
    resolve: (reply: Reply) => void,
  ) {
    this.#table = table;
    this.#resolve = resolve;
  }

  get isAlone(): boolean {
    return this.#table.size === 1;
  }

  settle(reply: Reply): void {
    if (!this.#table.delete(this.id)) return;
    this.waiter.onInterrupt = undefined;
    this.#resolve(reply);
    this.onSettled?.(reply.fault === undefined);
  }

  fail(fault: Fault): void {
    this.settle({ fault });
  }
}

/**
 * Matches replies to requests. The SDKs' clients would do it, but they cannot say whether a request was sent, and they
 * reject a whole list or result for one odd part.
 */
export class Exchange {
  /** Added to the `_meta` of every notification that we send. */
  notificationMeta?: Params;
  /** In the 2026 era over HTTP, closing a request's stream is what cancels it. */
  cancelsByNotification = true;
  /** The id of the latest `initialize` or `server/discover`. */
  handshakeId?: number;
  readonly #asksForProgress: boolean;
  readonly #pending = new ChurnMap<number, Pending>();
  /** Who still listens to the progress token of a request that was answered with a task. */
  readonly taskWaiters = new Map<number, Waiter>();
  readonly #ending = new AbortController();
  #lastId = 0;
  #ended?: Cause;

  constructor(
    readonly transport: Transport,
    asksForProgress: boolean,
  ) {
    this.#asksForProgress = asksForProgress;
    setMaxListeners(0, this.#ending.signal);
  }

  /** Aborted when nothing more can be sent, for calls that are between two requests. */
  get signal(): AbortSignal {
    return this.#ending.signal;
  }

  /** A request of our own, whose result has plain numbers only. */
  async ask(method: string, params: Params, waiter: Waiter, headers?: Record<string, string>): Promise<Reply> {
    const replied = this.request(method, params, waiter, headers);
    if (method === 'initialize' || method === 'server/discover') this.handshakeId = this.#lastId;
    return roundIntegers(await replied);
  }

  /** Never rejects. It takes `params` over. In a result, an integer past 2^53 is a `bigint`. */
  request(method: string, params: Params, waiter: Waiter, headers?: Record<string, string>): Promise<Reply> {
    return new Promise((resolve) => {
      const id = ++this.#lastId;
      const pending = new Pending(id, waiter, headers, this.#pending, resolve);
      this.#pending.set(id, pending);
      if (waiter.interrupted) return this.#cancel(pending, method);
      if (this.#ended) return pending.fail(cutOff(false, this.#ended));
      // A 2026-era request is invalid without its envelope.
      if (!this.#asksForProgress && !(META.version in metaOf(params))) delete params._meta;
      if (this.#asksForProgress && waiter.progress) params._meta = { ...(params._meta as Params), progressToken: id };
      // V8 puts a function that is written straight into a property in the old generation, where it would keep the result.
      const cancel = () => this.#cancel(pending, method);
      waiter.onInterrupt = cancel;
      try {
        this.transport.send({ jsonrpc: '2.0', id, method, params }, pending);
      } catch (error) {
        pending.fail(notJson(error));
      }
    });
  }

  /** Takes a reply, progress or a stream's notification. A late one is dropped. False for any other message. */
  accept(message: Message): boolean {
    // Some serialisers write every member that a message lacks as null.
    if (message.method === undefined || message.method === null) {
      // Some servers give a numeric id back as a string.
      this.#pending.get(Number(message.id))?.settle(replyIn(message));
      return true;
    }
    if (message.method !== 'notifications/progress') return this.#acceptForStream(message.method, message.params);
    const { progressToken, ...progress } = message.params ?? {};
    const token = Number(progressToken);
    (this.#pending.get(token)?.waiter ?? this.taskWaiters.get(token))?.progress?.(progress as Progress);
    return true;
  }

  /** The id that the latest request was given. */
  get latestId(): number {
    return this.#lastId;
  }

  waiterOf(sending: Sending | undefined): Waiter | undefined {
    return sending instanceof Pending ? sending.waiter : undefined;
  }

  fail(id: number, fault: Fault): void {
    this.#pending.get(id)?.fail(fault);
  }

  /** Fails every request, now and from now on. */
  end(cause: Cause): void {
    this.#ended ??= cause;
    for (const pending of this.#pending.values()) pending.fail(cutOff(pending.sent, this.#ended));
    this.#ending.abort();
  }

  /** Tells every stream, since what was dropped cannot say whose it was. */
  noteOversized(): void {
    for (const { waiter } of this.#pending.values()) waiter.onOversized?.();
  }

  #acceptForStream(method: string, params: Params = {}): boolean {
    const isCancellation = method === 'notifications/cancelled';
    const stream = this.#pending.get(Number(isCancellation ? params.requestId : metaOf(params)[META.subscriptionId]));
    if (!stream?.waiter.onNotification) return false;
    if (isCancellation) stream.fail(STREAM_CANCELLED);
    return isCancellation || stream.waiter.onNotification(method, params);
  }

  #cancel(pending: Pending, method: string): void {
    // The spec forbids cancelling `initialize`.
    if (pending.sent && this.cancelsByNotification && method !== 'initialize') {
      const params = { requestId: pending.id, reason: 'The caller gave up.', _meta: this.notificationMeta };
      this.transport.send({ jsonrpc: '2.0', method: 'notifications/cancelled', params });
    }
    pending.fail({ code: 'cancelled', delivery: pending.sent ? 'unknown' : 'not-sent', cause: GIVEN_UP });
  }
}
