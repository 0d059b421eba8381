import { setImmediate } from 'node:timers/promises';
import { SHUTTING_DOWN } from '../contract/face.js';
import { LONGEST_TIMER_MS } from '../contract/timers.js';
import { ChurnSet } from '../process/churn.js';

export const DRAIN_MS = 30_000;
/** Kept back from a command's drain for telling clients and ending the servers. */
export const RESERVE_MS = 1500;

/** How long aborted calls get to tell their clients. */
const ABORT_GRACE_MS = 1000;

interface Work {
  abort(reason?: unknown): void;
}

/** The running work, for a shutdown: calls are waited for, and streams are ended. */
export class Traffic {
  readonly streams = new Set<Work>();
  readonly #calls = new ChurnSet<Work>();
  readonly #watchers = new Set<() => void>();

  begin(call: Work): void {
    this.#calls.add(call);
  }

  /** From now on a shutdown ends it, and does not wait for it. */
  becomeStream(call: Work): void {
    this.end(call);
    this.streams.add(call);
  }

  end(work: Work): void {
    if (!this.#calls.delete(work)) this.streams.delete(work);
    for (const check of this.#watchers) check();
  }

  /** Waits for the calls that are running now, and for no later one. */
  finishRunning(deadline: number): Promise<void> {
    return this.finish(this.#calls.values(), deadline);
  }

  finish(calls: Work[], deadline: number): Promise<void> {
    return this.#until(() => !calls.some((call) => this.#calls.has(call)), deadline);
  }

  /** Waits for every call, aborts those that outlast the deadline, and ends the streams. */
  async close(deadline: number): Promise<void> {
    const idle = () => this.#calls.size === 0;
    await this.#until(idle, deadline);
    for (const call of this.#calls.values()) call.abort(SHUTTING_DOWN);
    for (const stream of this.streams) stream.abort();
    await this.#until(idle, Date.now() + ABORT_GRACE_MS);
    // Lets the streams write their last messages.
    await setImmediate();
  }

  #until(isDone: () => boolean, deadline: number): Promise<void> {
    return new Promise((resolve) => {
      const finish = () => {
        clearTimeout(timer);
        this.#watchers.delete(check);
        resolve();
      };
      const check = () => isDone() && finish();
      const timer = setTimeout(finish, Math.min(Math.max(0, deadline - Date.now()), LONGEST_TIMER_MS));
      this.#watchers.add(check);
      check();
    });
  }
}
