import type { Progress } from '@modelcontextprotocol/client';
import type { CredentialMask } from '../config/credential-mask.js';
import { isTrustedAs } from '../config/rules/annotations.js';
import type { OneToolSettings, ServerSpec, Settings } from '../config/spec.js';
import type { Caller } from '../contract/caller.js';
import type { PendingRequest, TaskHandle, WrittenJson } from '../contract/connection.js';
import type { Explanation } from '../contract/events.js';
import type { FaceRequest } from '../contract/face.js';
import type { CallError, CallOutcome, Delivery } from '../contract/outcome.js';
import type { ToolEntry } from '../contract/registry.js';
import { LONGEST_TIMER_MS } from '../contract/timers.js';
import type { CallOptions } from '../contract/view.js';
import type { Entry } from '../ledger/entry.js';
import type { JournalEntry } from '../ledger/journal.js';
import type { Slice } from '../registry/slice.js';
import { Deadline } from './deadline.js';

/** `overloaded`: it had to give its place in the queue to another caller. */
export type Interruption = 'timeout' | 'cancelled' | 'closed' | 'overloaded';

const NO_FACE: FaceRequest = {};

/** Thrown out of a wait when the call is interrupted. */
export const INTERRUPTED = Symbol('interrupted');
export const TIMED_OUT = Symbol('timed out');

/** What a call with a key adds to the router's steps. */
export interface KeyedSteps {
  /** It is a further try of an unresolved call, which needs no second approval. */
  readonly wasApproved: boolean;
  /** Holds the key for a call that is about to wait for a hook or a person. */
  reserve(): Promise<void>;
  /** Runs the steps that send it, and again after `stepAside` if the key was taken first by a call that did not run. */
  send(steps: () => Promise<unknown>, stepAside: () => void): Promise<unknown>;
  /** Called just before each try. */
  record(slice: Slice | undefined): Promise<void>;
  /** Adds the call's task to its entry. Never rejects. */
  recordTask(): Promise<void>;
  /** Stores the outcome, or frees the key. Never rejects. */
  end(outcome: CallOutcome): Promise<void>;
}

/** One call on its way through the router. Its fields are grouped by the step that writes them. */
export class Call implements PendingRequest {
  readonly startedAt = performance.now();
  readonly face: FaceRequest;
  readonly deadline = new Deadline(() => this.interrupt('timeout'));

  // Admit
  /** The lane that counts it, until it leaves or has to give way. */
  lane: { readonly server: string | null } | undefined;
  hasSlot = false;

  // Find
  server: string | null = null;
  spec: ServerSpec | undefined;
  tool: ToolEntry | undefined;
  /** Its tool's own name, as far as that is known before the tool is found. */
  presumedTool = '';

  // Rules, hooks and approval
  /** What the rules said, before any hook or person. */
  ruling: Explanation | undefined;
  decision: Explanation | undefined;
  /**
   * Set if it needs approval: the fingerprint of the server that the approval is for, and how to restore the approval
   * if the call is not sent.
   */
  permit: { server: string | undefined; putBack?(error: CallError): Promise<void> } | undefined;

  // Ledger
  key: string | undefined;
  keyed: KeyedSteps | undefined;
  /** The server that its key is for. */
  serverFingerprint: string | undefined;
  /** Its tool's `keyArgument`, with the value for all its tries. */
  serverKey: Entry['serverKey'];
  /** Its last try that was written down, and to which of its server's processes or sessions. */
  recorded: { tries: number; generation: number | undefined; at: number; sendWithinMs: number } | undefined;
  journalEntry: JournalEntry | undefined;
  writtenArguments: WrittenJson | undefined;
  rewriteEntry: (() => Promise<void> | undefined) | undefined;
  /** Somebody else will ask for its outcome, so its task runs on when it stops waiting. */
  outlivesCaller = false;

  // Retry
  tries = 1;
  /** An earlier try ended as `unknown`. */
  mayHaveRun = false;

  // Send. The connection writes the last four: see `PendingRequest`.
  /** What is known so far, for a failure that no step expects. */
  delivery: Delivery = 'not-sent';
  begun: boolean;
  task: TaskHandle | undefined;
  isInterim = false;
  sawToolsChange = false;

  /** Set if a model or a gateway's client gets what the server says. */
  mask: CredentialMask | undefined;

  // Any step, through `warn`, `wait` and `interrupt`
  warnings: string[] | undefined;
  /** What it last waited for, to be named if it times out. Once this is set, things may have changed since it began. */
  waitingFor: string | undefined;
  interruption: Interruption | undefined;
  onInterrupt: (() => void) | undefined;
  #controller: AbortController | undefined;
  #isOver = false;

  constructor(
    readonly name: string,
    public args: unknown,
    readonly options: CallOptions,
    readonly caller: Caller,
  ) {
    this.face = options.face ?? NO_FACE;
    this.begun = this.face.begun === true;
  }

  /** The id of its caller, where that has an instance of the server. */
  get instance(): string | undefined {
    return this.spec?.settings.isolate && this.caller.id;
  }

  get toolSettings(): OneToolSettings | undefined {
    return this.spec?.tools[this.tool?.definition.name ?? this.presumedTool];
  }

  get run(): string | undefined {
    return this.face.run?.id;
  }

  /** Whether it could change something, going by those of its tool's annotations that are trusted. */
  get mayWrite(): boolean {
    return this.tool !== undefined && !isTrustedAs('readOnlyHint', this.tool, this.spec);
  }

  get isSafeToRepeat(): boolean {
    const declared = this.toolSettings?.idempotent ?? this.spec?.settings.idempotent;
    return declared ?? (!this.mayWrite || isTrustedAs('idempotentHint', this.tool as ToolEntry, this.spec));
  }

  get cancelsTask(): boolean {
    return this.interrupted && (!this.outlivesCaller || this.interruption === 'cancelled');
  }

  async noteTask(task: TaskHandle): Promise<void> {
    this.task = task;
    await (this.keyed ? this.keyed.recordTask() : this.rewriteEntry?.());
  }

  get interrupted(): boolean {
    return this.interruption !== undefined;
  }

  /** Made on first use: most calls never need one, and on Node 20 it costs as much as the rest of the call. */
  get signal(): AbortSignal {
    this.#controller ??= new AbortController();
    if (this.interrupted) this.#controller.abort();
    return this.#controller.signal;
  }

  /** Gives it the whole timeout afresh. The caller's own timeout beats the tool's, which beats the server's. */
  startDeadline(settings: Settings): void {
    const asked = this.options.timeoutMs;
    const timeoutMs =
      typeof asked === 'number' && !Number.isNaN(asked) ? asked : (this.toolSettings?.timeoutMs ?? settings.timeoutMs);
    this.deadline.start(timeoutMs, settings.maxTimeoutMs, this.tries > 1);
  }

  progress(progress: Progress): void {
    if (this.#isOver || this.interrupted) return;
    this.deadline.extend(0);
    try {
      const handled: unknown = this.options.onProgress?.(this.mask?.hide(progress) ?? progress);
      if (handled instanceof Promise) handled.catch(() => {});
    } catch {
      // The caller's own fault must not reach the link, which other calls share.
    }
  }

  warn(warning: string): void {
    this.warnings = [...(this.warnings ?? []), warning];
  }

  /** Waits for something that does not watch the call itself. It may throw `INTERRUPTED`. */
  wait<Value>(what: string, work: PromiseLike<Value>): Promise<Value> {
    this.waitingFor = what;
    return new Promise((resolve, reject) => {
      const stop = () => reject(INTERRUPTED);
      work.then(resolve, reject);
      if (this.interrupted) stop();
      else this.onInterrupt = stop;
    });
  }

  /** Runs the host's code, a hook or an approval, with the deadline paused. Past `limitMs` it gives `TIMED_OUT`. */
  async waitPaused(limitMs: number, work: (signal: AbortSignal) => unknown): Promise<unknown> {
    const resume = this.deadline.pause();
    const controller = new AbortController();
    let timer: NodeJS.Timeout | undefined;
    const limited = new Promise((resolve, reject) => {
      timer = setTimeout(resolve, Math.min(limitMs, LONGEST_TIMER_MS), TIMED_OUT);
      if (!this.interrupted) Promise.resolve(work(controller.signal)).then(resolve, reject);
    });
    let isAnswered = false;
    try {
      const answer = await this.wait('', limited);
      isAnswered = answer !== TIMED_OUT;
      return answer;
    } finally {
      clearTimeout(timer);
      if (!isAnswered) controller.abort(this.interrupted ? undefined : new DOMException('Timed out.', 'TimeoutError'));
      resume();
    }
  }

  /** Any other reason replaces a timeout, after which the call would be tried again. */
  interrupt(why: Interruption): void {
    if (this.#isOver || (this.interrupted && this.interruption !== 'timeout')) return;
    const isFirst = !this.interrupted;
    this.interruption = why;
    if (!isFirst) return;
    this.onInterrupt?.();
    this.#controller?.abort();
  }

  /** Forgets the last try and its timeout, and stops the deadline until the next. */
  resetForRetry(): void {
    this.deadline.cancel();
    this.interruption = undefined;
    this.#controller = undefined;
    this.delivery = 'not-sent';
  }

  end(): void {
    this.#isOver = true;
    this.deadline.end();
  }
}
