import { BehaviorSubject, distinctUntilChanged, map, type Observable, Subject, Subscription } from 'rxjs';
import { type Actor, createActor, type SnapshotFrom } from 'xstate';
import {
  type ReadFailure,
  type ReadPlan,
  type SubscriptionPorts,
  subscriptionMachine,
} from '../../../../machines/subscription.js';
import { suggestion } from '../../../config/near-miss.js';
import { isConnected } from '../../../contract/health.js';
import { internalsOf } from '../../../contract/internals.js';
import type { Registry } from '../../../contract/registry.js';
import type { ChannelMessage } from '../../../contract/subscriptions.js';
import type { SourceStatus } from '../../../contract/triggers.js';
import type { View } from '../../../contract/view.js';
import { haveSameItems } from '../../../text/json.js';
import { messageOf } from '../../../text/printable.js';
import { ChannelReader, type ChannelSource } from './channel.js';
import { EventReader, type EventSource } from './events.js';
import type { Batch, Feed, Reader, Source } from './reader.js';
import { ResourceReader, type ResourceSource } from './resource.js';

const INTERRUPTED = 'The source cannot replay, and was not read for a while.';

export type ServerSource = EventSource | ResourceSource | ChannelSource;

/** Follows one source of a server through its restarts and reloads, and keeps that server awake. */
export class SourceSubscription implements Source {
  readonly #batches$ = new Subject<Batch>();
  readonly #status$ = new BehaviorSubject<SourceStatus>({ state: 'waiting' });
  readonly #teardown = new Subscription();
  readonly #view: View;
  readonly #server: string;
  readonly #reader: Reader;
  readonly #actor: Actor<typeof subscriptionMachine>;
  #cursor: string | null;
  #hasRead: boolean;
  #wasInterrupted = true;
  #heardAt = 0;

  constructor(view: View, source: ServerSource, cursor: string | null | undefined, overheard: () => ChannelMessage[]) {
    this.#view = view;
    this.#server = source.server;
    this.#cursor = cursor ?? null;
    this.#hasRead = cursor !== undefined;
    this.#reader = readerOf(view, source, this.#feed(), overheard);
    this.#actor = createActor(subscriptionMachine, { input: this.#ports() });
    this.#actor.subscribe((snapshot) => this.#publish(snapshot));
  }

  get batches$(): Observable<Batch> {
    return this.#batches$;
  }

  get status$(): Observable<SourceStatus> {
    return this.#status$.pipe(distinctUntilChanged((a, b) => a.state === b.state && a.cause === b.cause));
  }

  start(): void {
    this.#teardown.add(internalsOf(this.#view).subscriptions.keepAwake(this.#server));
    this.#actor.start();
    this.#reader.start?.();
    const changes$ = this.#view.registry$.pipe(
      map(({ servers, events }) => [servers[this.#server], events]),
      distinctUntilChanged(haveSameItems),
    );
    // Not in the middle of the connection's own step, which planning may send an event to.
    const tell = () => queueMicrotask(() => this.#teardown.closed || this.#actor.send({ type: 'SERVER_CHANGED' }));
    this.#teardown.add(changes$.subscribe(tell));
  }

  pause(): void {
    this.#actor.send({ type: 'PAUSE' });
  }

  resume(): void {
    this.#actor.send({ type: 'RESUME' });
  }

  close(): void {
    this.#teardown.unsubscribe();
    this.#actor.stop();
    this.#reader.close?.();
    this.#batches$.complete();
    this.#status$.complete();
  }

  #feed(): Feed {
    const cursorOf = () => this.#cursor;
    return {
      get cursor() {
        return cursorOf();
      },
      deliver: (batch) => this.#deliver(batch),
      wake: () => this.#actor.send({ type: 'WAKE' }),
    };
  }

  #deliver(batch: Batch): void {
    if (this.#actor.getSnapshot().matches('paused')) return;
    const hasGap = this.#hasRead && this.#wasInterrupted && this.#cursor === null;
    const gap = batch.gap ?? (hasGap ? INTERRUPTED : undefined);
    const isNews = !this.#hasRead || gap || batch.skipped || batch.events.length > 0 || batch.cursor !== this.#cursor;
    this.#cursor = batch.cursor;
    this.#hasRead = true;
    this.#wasInterrupted = false;
    this.#heardAt = performance.now();
    if (isNews) this.#batches$.next(gap ? { ...batch, gap } : batch);
  }

  #ports(): SubscriptionPorts {
    const reader = () => this.#reader as Required<Reader>;
    const asFailure = (error: unknown): ReadFailure => ({ cause: messageOf(error) });
    return {
      plan: () => this.#plan(this.#view.snapshot()),
      poll: (signal) => reader().poll(signal).catch(asFailure),
      stream: (send) => {
        const closing = new AbortController();
        const ended = reader().stream(closing.signal, send).catch(asFailure);
        void ended.then((failure) => send({ type: 'ENDED', failure }));
        return () => closing.abort();
      },
      quietMs: () => performance.now() - this.#heardAt,
      now: () => Date.now(),
      random: () => Math.random(),
    };
  }

  #plan(registry: Registry): ReadPlan {
    const server = this.#server;
    const status = Object.hasOwn(registry.servers, server) ? registry.servers[server] : undefined;
    if (!status) {
      const hint = suggestion(server, Object.keys(registry.servers));
      return { mode: 'fail', cause: `There is no server named "${server}".${hint}` };
    }
    if (!internalsOf(this.#view).subscriptions.mayListen(server)) {
      return { mode: 'fail', cause: `The rules deny the server "${server}".` };
    }
    if (isConnected(status.state)) return this.#reader.plan(registry);
    if (status.state === 'stopped') return { mode: 'fail', cause: `The server "${server}" is disabled.` };
    return { mode: 'wait', cause: status.cause?.message ?? `"${server}" is connecting.` };
  }

  #publish({ tags, context: { plan, failure } }: SnapshotFrom<typeof subscriptionMachine>): void {
    const [state] = tags as Set<SourceStatus['state']>;
    if (!state) return;
    const isReading = state === 'listening' || state === 'polling';
    if (!isReading && state !== 'connecting') this.#wasInterrupted = true;
    const cause = plan && 'cause' in plan ? plan.cause : failure?.cause;
    const isShown = cause !== undefined && state !== 'paused';
    this.#status$.next(isShown ? { state, cause: internalsOf(this.#view).redact(cause) } : { state });
  }
}

function readerOf(view: View, source: ServerSource, feed: Feed, overheard: () => ChannelMessage[]): Reader {
  if ('event' in source) return new EventReader(internalsOf(view).subscriptions, source, feed);
  return 'resource' in source
    ? new ResourceReader(view, source, feed)
    : new ChannelReader(view, source, feed, overheard);
}
