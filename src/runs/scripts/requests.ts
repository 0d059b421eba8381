import { setMaxListeners } from 'node:events';
import type { Report, ScriptCall } from '../../../workers/script-messages.js';
import type { ScriptLimits } from '../../config/spec.js';
import { DRAINING, type StoredTarget } from '../../contract/face.js';
import type { CallError, CallOutcome } from '../../contract/outcome.js';
import { stringifyJson } from '../../text/exact-json.js';
import { callsOf, noProgress } from '../progress.js';
import type { Settled } from '../records.js';
import type { Run } from '../run.js';
import type { RunCall, RunWait } from '../types.js';
import { waitOf } from '../waits.js';
import type { Sender, SendOptions, Sent } from './sender.js';
import { Timers } from './timers.js';
import { answerOf } from './values.js';

/** Once a script without an id has thrown, its writes are cancelled if none of them ends for this long. */
const WRITE_GRACE_MS = 5000;
/** Well within what the ledger keeps of an outcome. */
const MAX_REPLAYED_LENGTH = 256 * 1024;

/** A call of this attempt that did not succeed. */
export interface FailedScriptCall {
  error: CallError;
  wait?: RunWait;
  target?: { name: string; target: StoredTarget };
}

/** A run's calls and timers, from the script's asking until it is told. */
export class ScriptRequests {
  readonly failed = new Map<number, FailedScriptCall>();
  /** The calls at which a durable run is held, by their tool's name. The script is not told of these. */
  readonly held = new Map<string, FailedScriptCall>();
  /** The highest id that the script has given out. */
  issued: number;
  isClosed = false;
  readonly #sender: Sender;
  readonly #limits: ScriptLimits;
  readonly #run: Run | undefined;
  readonly #onCall: (call: RunCall) => void;
  readonly #calls: Map<number, RunCall>;
  /** The calls that an earlier attempt has sent, or may have. */
  readonly #sentBefore: Set<number>;
  readonly #queue = new Set<ScriptCall>();
  readonly #timers = new Timers((ids) => {
    this.#ready.push(...ids.map((id) => ({ id })));
    this.#wake();
  });
  readonly #cancel = { reads: new AbortController(), writes: new AbortController() };
  readonly #targets = new Map<string, string>();
  #running = 0;
  #lastRequested = 0;
  #ready: Settled[] = [];
  /** The latest success that its key would give again, as it is. */
  #replayable: Settled | undefined;
  #storing: Promise<Sent> | undefined;
  #isSending = true;
  #wake = () => {};

  /** Only a durable run has a `run`. */
  constructor(sender: Sender, limits: ScriptLimits, run: Run | undefined, onCall: (call: RunCall) => void) {
    const progress = run?.progress ?? noProgress();
    this.#sender = sender;
    this.#limits = limits;
    this.#run = run;
    this.#onCall = onCall;
    this.#calls = callsOf(progress);
    this.#sentBefore = new Set(
      [...progress.entries.keys()].filter((id) => this.#calls.get(id)?.delivery !== 'not-sent'),
    );
    this.issued = progress.issued;
    setMaxListeners(0, this.#cancel.reads.signal, this.#cancel.writes.signal);
  }

  get calls(): RunCall[] {
    return [...this.#calls.values()].sort((a, b) => a.number - b.number);
  }

  /** Nothing is sent before `next` or `finish`. */
  add({ requests, clearedTimers }: Report): void {
    for (const id of clearedTimers) this.#timers.clear(id);
    for (const request of requests) {
      const { id } = request;
      this.issued = Math.max(this.issued, id);
      this.#lastRequested = id;
      if ('dueAt' in request) this.#timers.set(id, request.dueAt);
      else {
        const unsent = { name: this.#sender.find(request).name, ok: false, delivery: 'not-sent' } as const;
        this.#calls.set(id, { ...unsent, ...this.#calls.get(id), number: request.number });
        this.#queue.add(request);
      }
    }
  }

  /** What has ended since it was last asked. Nothing, if the run is cancelled or no more can end. */
  async next(): Promise<Settled[]> {
    this.#sendQueued();
    const mayEnd = () => this.#running > 0 || (this.#timers.size > 0 && this.held.size === 0);
    while (this.#ready.length === 0 && this.#isSending && mayEnd()) await this.#change();
    return this.#ready.splice(0);
  }

  /** If only timers are left, takes out the first of them without waiting for it. */
  takeLoneTimer(): { at: number; settled: Settled[] } | undefined {
    const first = this.#hasCalls() ? undefined : this.#timers.takeFirst();
    return first && { at: Math.max(first.dueAt, Date.now()), settled: [{ id: first.id }] };
  }

  /** Whether this is one call, with nothing else that could have ended before it. */
  isLone(settled: Settled[]): boolean {
    return settled.length === 1 && this.#timers.size === 0 && !this.#hasCalls();
  }

  /**
   * The script may work on a lone write's result while the ledger stores it. What it then does must wait for this, or
   * a crash could leave the effects of a result that nobody has.
   */
  async whenStored(): Promise<void> {
    await this.#storing;
  }

  /** Whether this is a write whose key would give all of it again. Ask after `whenStored`. */
  isReplayable([first]: Settled[]): boolean {
    return first === this.#replayable && !first?.target;
  }

  /** For when the script has ended. It lets the writes end, so that their outcomes are known. */
  async finish(sendsQueued: boolean): Promise<Settled[]> {
    this.#timers.clearAll();
    this.#cancel.reads.abort();
    if (!sendsQueued) this.#queue.clear();
    this.#sendQueued();
    while (this.#running > 0) {
      // A durable run must leave no write unresolved, and one that was stopped has as long as whoever stopped it
      // allows.
      const timer = setTimeout(() => !this.#run && this.#isSending && this.cancel(), WRITE_GRACE_MS);
      await this.#change();
      clearTimeout(timer);
    }
    await this.whenStored();
    return this.#ready.splice(0);
  }

  /** With `DRAINING`, the writes that have been sent go on. */
  cancel(reason?: unknown): void {
    this.#isSending = false;
    this.#cancel.reads.abort(reason === DRAINING ? undefined : reason);
    this.#cancel.writes.abort(reason);
    this.#wake();
  }

  #hasCalls(): boolean {
    return this.#running + this.#queue.size + this.#ready.length + this.held.size > 0;
  }

  #change(): Promise<void> {
    return new Promise((resolve) => {
      this.#wake = resolve;
    });
  }

  #sendQueued(): void {
    for (const request of this.#queue) {
      if (!this.#isSending || this.#running >= this.#limits.maxConcurrent) return;
      this.#queue.delete(request);
      const { name, isRead } = this.#sender.find(request);
      // It would only be one more question for the same person.
      if (!this.held.has(name) || this.#sentBefore.has(request.id)) void this.#send(request, isRead);
    }
  }

  async #send(request: ScriptCall, isRead: boolean): Promise<void> {
    const { id, number } = request;
    const before = this.#calls.get(id) as RunCall;
    const { signal } = this.#cancel[isRead ? 'reads' : 'writes'];
    // A read that was cut off can simply be made again.
    const key = !isRead || this.#sentBefore.has(id) ? this.#run?.keyOf(id) : undefined;
    const onSent = () => this.#calls.set(id, { ...before, delivery: 'unknown' });
    this.#running++;
    const { name, outcome, ended } = await this.#start(request, { signal, key, onSent });
    this.#running--;

    const { value, blocks, error } = answerOf(name, outcome, this.#limits.maxMessageBytes);
    const fate = { number, name, ok: !error, delivery: error?.delivery ?? 'answered' };
    // `not-sent` speaks only of this attempt, and the script must not be told less than the ledger knows.
    const wasAnswered = this.#sentBefore.has(id) && (before.delivery === 'answered' || this.#hasLedToAWrite(id));
    const isWithheld = wasAnswered
      ? fate.delivery !== 'answered'
      : this.#sentBefore.has(id) && fate.delivery === 'not-sent';
    const call = isWithheld ? before : { ...fate, ...(error?.callId && { callId: error.callId }) };
    this.#calls.set(id, call);
    const failure = error && this.#noteFailure(request, call, error);

    if (isClosure(outcome)) {
      this.isClosed = true;
      this.cancel(DRAINING);
    } else if (failure && (isWithheld || (this.#run && needsAPerson(failure)))) {
      this.held.set(name, failure);
      // Its key was refused, as when it belongs to another server, so the rest may not belong here either.
      if (!failure.wait) this.cancel(DRAINING);
    } else {
      const settled = { id, value, blocks, call: fate, target: this.#newTarget(request, call) };
      this.#ready.push(settled);
      if (key && !error && this.#sender.isUnwrapped) void this.#noteIfReplayable(settled, ended);
    }
    this.#onCall(call);
    this.#sendQueued();
    this.#wake();
  }

  /** Resolves before the call has `ended` if it is a lone write whose success only has to be stored. */
  #start(request: ScriptCall, options: Omit<SendOptions, 'onSuccess'>): Promise<Sent & { ended: Promise<Sent> }> {
    return new Promise((resolve) => {
      const onSuccess = (sent: Sent) => {
        if (this.#running + this.#queue.size > 1) return;
        this.#storing = ended;
        resolve({ ...sent, ended });
      };
      const ended = this.#sender.send(request, { ...options, onSuccess });
      void ended.then((sent) => resolve({ ...sent, ended }));
    });
  }

  async #noteIfReplayable(settled: Settled, ended: Promise<Sent>): Promise<void> {
    if (isKeptWhole((await ended).outcome)) this.#replayable = settled;
  }

  /** A deferred step was a success, even if a power cut has since undone its outcome in the ledger. */
  #hasLedToAWrite(id: number): boolean {
    return id === this.#lastRequested && this.#sentBefore.has(id + 1);
  }

  #noteFailure(request: ScriptCall, call: RunCall, error: CallError): FailedScriptCall {
    const target = this.#run && this.#sender.targetOf(request);
    const wait = waitOf(call, error, this.#sender.serverOf(request));
    const failure = { error, wait, target: target && { name: call.name, target } };
    this.failed.set(request.id, failure);
    return failure;
  }

  /** Stored only when it has changed, which keeps the steps small. */
  #newTarget(request: ScriptCall, { name, delivery }: RunCall): StoredTarget | undefined {
    const target = this.#run && delivery !== 'not-sent' ? this.#sender.targetOf(request) : undefined;
    const identity = target && identityOfTarget(target);
    if (!identity || this.#targets.get(name) === identity) return undefined;
    this.#targets.set(name, identity);
    return target;
  }
}

/** All of a target but its time. */
export function identityOfTarget({ origin, ...target }: StoredTarget): string {
  return JSON.stringify([target, origin?.namespace, origin?.account]);
}

/** With a result, it is a gateway's runtime that closed, and in a replay an earlier one. */
function isClosure(outcome: CallOutcome): boolean {
  return !outcome.ok && outcome.error.code === 'closed' && !outcome.result && !outcome.replayed;
}

function needsAPerson({ error: { code, delivery } }: FailedScriptCall): boolean {
  return delivery === 'not-sent' && (code === 'approval-pending' || code === 'auth-required');
}

/** A warning may say that the outcome could not be stored. */
function isKeptWhole(outcome: CallOutcome): boolean {
  return !outcome.warnings && stringifyJson(outcome.result).length <= MAX_REPLAYED_LENGTH;
}
