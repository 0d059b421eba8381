import type { LoggingMessageNotificationParams, Tool } from '@modelcontextprotocol/client';
import type { Loss } from '../../machines/ports.js';
import type { ListKind } from '../contract/catalogue.js';
import type { Cause } from '../contract/registry.js';
import type { Errand, Waiter } from './errand.js';
import { Exchange } from './exchange.js';
import { shakeHands } from './handshake.js';
import type { LinkHost } from './host.js';
import { LIST_KINDS } from './listing.js';
import { LinkError, type Reply, tooLarge } from './reply.js';
import type { Session, SessionContext } from './session.js';
import type { Message, Params, Receiver, Sending, Transport } from './transport.js';

const CHANGES = new Map<unknown, ListKind[]>([
  ['notifications/tools/list_changed', ['tools']],
  ['notifications/prompts/list_changed', ['prompts']],
  ['notifications/resources/list_changed', ['resources', 'resourceTemplates']],
]);
const CLOSED: Cause = { kind: 'session', message: 'The connection to it was closed on purpose.' };

/** One connection to one server, in whichever transport and era. It is never reused. */
export class Link implements Receiver {
  /** The lists that the server has announced a change of since they were read. */
  readonly outdated = new Set<ListKind>();
  /** Counts the announcements of a change in the tools. */
  toolChanges = 0;
  /** Any message proves life. */
  heardAt = performance.now();
  usedAt = performance.now();
  /** Counts the calls that the server has answered. */
  answers = 0;
  answersWhenListed = 0;
  /** Called with each message. An answer is a reply or progress, which shows that requests are being served. */
  onMessage?: (isAnswer: boolean) => void;
  /** Called when a call leaves doubt that the server is alive. */
  onDoubt?: () => void;
  private session?: Session;
  private exchange?: Exchange;
  private handler?: Parameters<SessionContext['handle']>[0];
  private readonly errands: Errand[] = [];
  private onDrained: (() => void)[] = [];
  private readonly closing = new AbortController();
  private closed?: Promise<void>;

  constructor(private readonly host: LinkHost) {}

  get transport(): Transport | undefined {
    return this.exchange?.transport;
  }

  get running(): number {
    return this.errands.length;
  }

  async open(): Promise<Session> {
    const { host, closing } = this;
    this.session = await shakeHands({ host, receiver: this, signal: closing.signal, adopt: (it) => this.adopt(it) });
    return this.session;
  }

  /** Never rejects. Only for a link that is open. */
  async request(method: string, params: Params, errand: Errand, tool?: Tool): Promise<Reply> {
    this.errands.push(errand);
    const reply = await (this.session as Session).request(method, params, errand, tool);
    this.errands[this.errands.indexOf(errand)] = this.errands.at(-1) as Errand;
    this.errands.pop();
    this.usedAt = reply.fault ? performance.now() : this.heardAt;
    if (!reply.fault) this.answers++;
    else if (reply.fault.delivery === 'unknown') this.onDoubt?.();
    if (this.errands.length === 0 && this.onDrained.length > 0)
      for (const resolve of this.onDrained.splice(0)) resolve();
    return reply;
  }

  /** Resolves when no call is running. */
  drained(): Promise<void> {
    return new Promise((resolve) => (this.errands.length === 0 ? resolve() : this.onDrained.push(resolve)));
  }

  close(hurry: boolean): Promise<void> {
    if (this.closed) return this.closed;
    this.closed = Promise.resolve().then(() => this.transport?.close(hurry).catch(() => {}));
    this.closing.abort();
    this.exchange?.end(CLOSED);
    return this.closed;
  }

  message(message: Message, origin?: Sending): void {
    this.noteLife(typeof message.method !== 'string' || message.method === 'notifications/progress');
    try {
      if (!this.closed && !this.exchange?.accept(message)) this.dispatch(message, this.exchange?.waiterOf(origin));
    } catch {
      // A message too odd or too deep to read is dropped. From a stream's listener the error would end the host.
    }
  }

  oversized(id: number | undefined): void {
    this.noteLife(id !== undefined);
    if (id !== undefined) this.exchange?.fail(id, tooLarge(this.host.spec.settings.maxMessageBytes));
  }

  loginChanged(): void {
    this.noteChange(LIST_KINDS);
  }

  lost(loss: Loss, draining = false): void {
    const stderr = this.transport?.output?.().stderr;
    const cause = stderr ? { ...loss.cause, stderr } : loss.cause;
    if (!draining) this.exchange?.end(cause);
    if (!this.closed) this.host.onLost({ ...loss, cause, served: this.answers > 0 });
  }

  /** Has these lists read again. The machine is told only once, so it must be told of every addition. */
  noteOutdated(kinds: ListKind[]): void {
    const isNews = kinds.some((kind) => !this.outdated.has(kind));
    for (const kind of kinds) this.outdated.add(kind);
    if (isNews) this.host.onListChanged();
  }

  private adopt(transport: Transport): SessionContext {
    void (this.closed ? transport : this.transport)?.close(true);
    if (this.closed) throw new LinkError(CLOSED);
    this.exchange = new Exchange(transport);
    const { answerer } = this.host;
    return {
      exchange: this.exchange,
      answerer,
      signal: this.closing.signal,
      handle: (handler) => {
        this.handler = handler;
      },
      answerUnprompted: (request, origin, signal) => answerer.answer(request, this.suspects(origin), signal, 'legacy'),
      onChanged: (kinds = LIST_KINDS) => this.noteChange(kinds),
    };
  }

  private dispatch(message: Message, origin: Waiter | undefined): void {
    const { method, params } = message;
    const kinds = CHANGES.get(method);
    if (kinds) this.noteChange(kinds);
    else if (method === 'notifications/resources/updated') this.host.onResourceUpdated(String(params?.uri));
    else if (method === 'notifications/message') this.log(params ?? {}, origin);
    else this.handler?.(message, origin);
  }

  /** The calls that a message may be about. */
  private suspects(origin: Waiter | undefined): Errand[] {
    return this.errands.includes(origin as Errand) ? [origin as Errand] : [...this.errands];
  }

  private noteChange(kinds: ListKind[]): void {
    if (kinds.includes('tools')) this.toolChanges++;
    this.noteOutdated(kinds);
  }

  private log(params: Params, origin: Waiter | undefined): void {
    const level = typeof params.level === 'string' ? params.level : 'info';
    const message = { ...params, level } as LoggingMessageNotificationParams;
    this.host.onLog(message);
    const [first, ...others] = this.suspects(origin);
    if (others.every(({ peer }) => peer?.identity === first?.peer?.identity)) first?.peer?.onLog?.(message);
  }

  private noteLife(isAnswer: boolean): void {
    this.heardAt = performance.now();
    this.onMessage?.(isAnswer);
  }
}
