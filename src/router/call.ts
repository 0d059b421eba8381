import type { Progress } from '@modelcontextprotocol/client';
import type { Settings } from '../config/spec.js';
import type { Explanation, FaceOptions, Peer } from '../contract/internals.js';
import type { ToolEntry } from '../contract/registry.js';
import { LONGEST_TIMER_MS } from '../contract/timers.js';
import type { Errand } from '../mcp/errand.js';
import type { Scope } from '../policy/scope.js';

export type Interruption = 'timeout' | 'cancelled' | 'closed';

/** Thrown out of a wait when the call is interrupted. */
export const INTERRUPTED = Symbol('interrupted');

/** One call on its way through the router, with its clock. */
export class Call implements Errand {
  readonly startedAt = performance.now();
  readonly caller: string | undefined;
  readonly peer: Peer | undefined;
  server: string | null = null;
  tool: ToolEntry | undefined = undefined;
  /** What the rules said, before any hook or person. */
  ruling: Explanation | undefined = undefined;
  decision: Explanation | undefined = undefined;
  warnings: string[] | undefined = undefined;
  /** What it is waiting for, to be named if it times out. */
  waitingFor = '';
  /** Things may have changed since it began. */
  hasWaited = false;
  begun: boolean;
  /** It has been handed to a link or a built-in. */
  wasSent = false;
  /** It will be made again, so it is not reported. */
  isProvisional = false;
  holdsSlot = false;
  /** Its index among the running calls. */
  place = -1;
  interrupted = false;
  interruption: Interruption | undefined = undefined;
  onInterrupt: (() => void) | undefined = undefined;
  timeoutMs = 0;
  hitCeiling = false;
  private ceilingAt = 0;
  private dueAt = 0;
  private timer: NodeJS.Timeout | undefined = undefined;
  private pauses = 0;
  private pausedAt = 0;
  private controller: AbortController | undefined = undefined;
  private isOver = false;

  constructor(
    readonly name: string,
    public args: unknown,
    readonly options: FaceOptions,
    readonly scope: Scope,
  ) {
    this.caller = options.caller;
    this.peer = options.peer;
    // A gateway client's later round carries the answers to what the server asked.
    this.begun = options.params?.inputResponses !== undefined || options.params?.requestState !== undefined;
  }

  /** Made on first use: most calls never need one. */
  get signal(): AbortSignal {
    this.controller ??= new AbortController();
    if (this.interrupted) this.controller.abort();
    return this.controller.signal;
  }

  /** Starts the clock afresh. The caller's own timeout beats `toolTimeoutMs`, which beats the settings. */
  startClock(settings: Settings, toolTimeoutMs?: number): void {
    const asked = this.options.timeoutMs;
    const wanted = typeof asked === 'number' && !Number.isNaN(asked) ? asked : (toolTimeoutMs ?? settings.timeoutMs);
    const now = this.timer ? performance.now() : this.startedAt;
    this.timeoutMs = Math.min(Math.max(wanted, 1), LONGEST_TIMER_MS);
    this.ceilingAt = now + Math.max(settings.maxTimeoutMs, this.timeoutMs);
    this.runUntil(now + this.timeoutMs, this.timeoutMs);
  }

  progress(progress: Progress): void {
    if (this.isOver || this.interrupted) return;
    const now = this.pauses > 0 ? this.pausedAt : performance.now();
    this.hitCeiling = now + this.timeoutMs > this.ceilingAt;
    const dueAt = Math.min(now + this.timeoutMs, this.ceilingAt);
    this.runUntil(dueAt, Math.round(dueAt - now));
    try {
      const handled: unknown = this.options.onProgress?.(progress);
      if (handled instanceof Promise) handled.catch(() => {});
    } catch {
      // The caller's own fault must not reach the link, which other calls share.
    }
  }

  pause(): () => void {
    if (this.pauses++ === 0) this.pausedAt = performance.now();
    clearTimeout(this.timer);
    return () => {
      if (--this.pauses > 0) return;
      const pausedMs = performance.now() - this.pausedAt;
      this.ceilingAt += pausedMs;
      this.runUntil(this.dueAt + pausedMs, this.dueAt - this.pausedAt);
    };
  }

  interrupt(why: Interruption): void {
    if (this.interrupted || this.isOver) return;
    this.interrupted = true;
    this.interruption = why;
    this.onInterrupt?.();
    this.controller?.abort();
  }

  /** Waits for something that does not watch the call itself. It may throw `INTERRUPTED`. */
  wait<Value>(what: string, work: PromiseLike<Value>): Promise<Value> {
    this.waitingFor = what;
    this.hasWaited = true;
    return new Promise((resolve, reject) => {
      const stop = () => reject(INTERRUPTED);
      work.then(resolve, reject);
      if (this.interrupted) stop();
      else this.onInterrupt = stop;
    });
  }

  warn(warning: string): void {
    this.warnings = [...(this.warnings ?? []), warning];
  }

  end(): void {
    this.isOver = true;
    clearTimeout(this.timer);
  }

  private runUntil(dueAt: number, inMs: number): void {
    this.dueAt = dueAt;
    if (this.timer) clearTimeout(this.timer);
    if (this.pauses === 0 && !this.isOver) this.timer = setTimeout(expire, Math.max(inMs, 1), this);
  }
}

function expire(call: Call): void {
  call.interrupt('timeout');
}
