import type { Progress } from '@modelcontextprotocol/client';
import type { Peer } from '../contract/internals.js';

/** Whoever waits for a request, and may give up on it. */
export interface Waiter {
  readonly interrupted: boolean;
  /** Set by the one request that is waited for. It is cheaper than an abort listener. */
  onInterrupt?: () => void;
  /** If present, the request carries a progress token. */
  progress?(progress: Progress): void;
}

/** A caller's request, as a link sees it. */
export interface Errand extends Waiter {
  readonly signal: AbortSignal;
  readonly caller: string | undefined;
  readonly peer: Peer | undefined;
  /** The server has asked for input or started a task, so the request may have had effects whatever comes next. */
  begun: boolean;
  progress(progress: Progress): void;
  /** Stops the clock for a person's turn, until the returned function is called. */
  pause(): () => void;
}

/** Runs requests of our own, and gives up on them after `timeoutMs`. */
export async function within<Result>(timeoutMs: number, work: (waiter: Waiter) => Promise<Result>): Promise<Result> {
  const waiter: { interrupted: boolean; onInterrupt?: () => void } = { interrupted: false };
  const timer = setTimeout(() => {
    waiter.interrupted = true;
    waiter.onInterrupt?.();
  }, timeoutMs);
  try {
    return await work(waiter);
  } finally {
    clearTimeout(timer);
  }
}
