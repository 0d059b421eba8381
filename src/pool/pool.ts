import { availableParallelism } from 'node:os';
import type { Piscina } from 'piscina';
import type { Check } from '../../workers/check.js';
import type { Verdict } from '../../workers/schema.js';

const CHECK_WORKER = new URL('../../workers/check.js', import.meta.url);
const OPTIONS = {
  minThreads: 0,
  // At least two, so that one runaway task never stops all the others.
  maxThreads: Math.min(Math.max(2, availableParallelism()), 8),
  idleTimeout: 60_000,
  maxQueue: 20_000,
  recordTiming: false,
  // The host's own flags, such as `--input-type`, can be invalid in a thread.
  execArgv: [],
};

/** Threads that can be ended, started on first use. Checks have their own, so built-ins cannot crowd them out. */
export class Pool {
  private readonly pools = new Map<'checks' | 'builtins', Piscina>();
  private isClosed = false;

  /** Aborting drops a check that is still queued, and ends the thread of one that runs. */
  async check(check: Check, signal: AbortSignal): Promise<Verdict> {
    return (await this.poolFor('checks')).run(check, { filename: CHECK_WORKER.href, signal });
  }

  /** Aborting ends the thread. */
  async runBuiltin(worker: URL, args: unknown, signal: AbortSignal): Promise<unknown> {
    return (await this.poolFor('builtins')).run(args, { filename: String(worker), signal });
  }

  load(): { threads: number; queued: number } {
    const pools = [...this.pools.values()];
    return {
      threads: pools.reduce((sum, pool) => sum + pool.threads.length, 0),
      queued: pools.reduce((sum, pool) => sum + pool.queueSize, 0),
    };
  }

  async close(): Promise<void> {
    this.isClosed = true;
    await Promise.all([...this.pools.values()].map((pool) => pool.destroy()));
  }

  private async poolFor(use: 'checks' | 'builtins'): Promise<Piscina> {
    const known = this.pools.get(use);
    if (known) return known;
    const { Piscina } = await import('piscina');
    if (this.isClosed) throw new Error('The runtime is closed.');
    // A task's failure rejects its promise. This is for errors outside any task, which would crash the host.
    if (!this.pools.has(use))
      this.pools.set(
        use,
        new Piscina(OPTIONS).on('error', () => {}),
      );
    return this.poolFor(use);
  }
}
