import { addAbortListener, type EventEmitter } from 'node:events';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { Piscina, queueOptionsSymbol } from 'piscina';
import type { Report, Task } from '../../../workers/script-messages.js';
import { lazy } from '../../process/lazy.js';

const WORKER = new URL('../../../workers/script.js', import.meta.url);
const ENGINE = '@jitl/quickjs-wasmfile-release-sync/wasm';
const MAX_THREADS = 8;
/** So that one caller's endless loops leave threads for the others. */
const MAX_THREADS_PER_CALLER = 6;
/** Scripts look for another thread once theirs has been held this long. */
const MAX_HOLD_MS = 50;

// Node's types leave it out.
declare const WebAssembly: { Module: new (bytes: Uint8Array) => object };

/** All threads share it, so V8 optimises the engine once in a process, and not again after each idle minute. */
const loadEngineCode = lazy(
  async () => new WebAssembly.Module(readFileSync(createRequire(import.meta.url).resolve(ENGINE))),
);

/** One of the pool's threads, which holds many waiting scripts and runs one at a time. */
export interface ScriptThread {
  readonly id: number;
  user?: { caller: string; since: number };
  /** The scripts that it can drop, which its next task tells it. */
  readonly forget: number[];
}

interface ThreadRequest {
  caller: string;
  /** The thread that holds the script. */
  home: ScriptThread | undefined;
  /** What it would take to rebuild the script on another. */
  moveMs: number;
}

type Waiter = ThreadRequest & { resolve(thread: ScriptThread): void; reject(error: unknown): void };

/**
 * Piscina starts, ends and replaces the threads. Scripts take their turns here and not in its queue, since that starts a
 * thread for each task that waits, and a script that moved at every short wait would be replayed each time.
 */
export class ScriptThreads {
  readonly #threads = new Map<number, ScriptThread>();
  readonly #waiters = new Set<Waiter>();
  #pool = this.#newPool();
  #isGrowing = false;
  #timer: NodeJS.Timeout | undefined;

  /** A script has a thread only while it computes. If this resolves, `release` must follow. */
  take(request: ThreadRequest, signal: AbortSignal): Promise<ScriptThread> {
    let listener: Disposable | undefined;
    return new Promise<ScriptThread>((resolve, reject) => {
      const waiter = { ...request, resolve, reject };
      this.#waiters.add(waiter);
      this.#serve();
      if (this.#waiters.has(waiter))
        listener = addAbortListener(signal, () => this.#waiters.delete(waiter) && reject(signal.reason));
    }).finally(() => listener?.[Symbol.dispose]());
  }

  /** An `abort` event ends the thread. An emitter costs each step much less than an `AbortSignal`. */
  run(thread: ScriptThread, task: Omit<Task, 'forget'>, signal: EventEmitter): Promise<Report | undefined> {
    return this.#pool.run({ ...task, forget: thread.forget.splice(0), [queueOptionsSymbol]: thread }, { signal });
  }

  release(thread: ScriptThread): void {
    thread.user = undefined;
    this.#serve();
  }

  close(): Promise<void> {
    return this.#pool.destroy();
  }

  #newPool(): Piscina {
    const pool = new Piscina({
      minThreads: 0,
      maxThreads: MAX_THREADS,
      idleTimeout: 60_000,
      recordTiming: false,
      filename: String(WORKER),
      // The host's own flags, such as `--input-type`, can be invalid in a thread.
      execArgv: [],
      // A task that names no thread is for a new one, which piscina starts when this finds none.
      loadBalancer: (task, workers) => {
        const wanted = task[queueOptionsSymbol] as ScriptThread | null;
        return workers.find(({ id }) => (wanted ? id === wanted.id : !this.#threads.has(id))) ?? null;
      },
    });
    // A thread that cannot start fails outside any task, which would crash the host.
    return pool.on('error', (error) => this.#onFailedStart(error));
  }

  #serve(): void {
    const now = performance.now();
    const ids = this.#pool.threads.map(({ threadId }) => threadId);
    for (const id of this.#threads.keys()) if (!ids.includes(id)) this.#threads.delete(id);
    for (const waiter of this.#waiters) {
      const thread = this.#threadFor(waiter, now);
      if (!thread) continue;
      thread.user = { caller: waiter.caller, since: now };
      this.#waiters.delete(waiter);
      waiter.resolve(thread);
    }
    clearTimeout(this.#timer);
    if (this.#waiters.size > 0) this.#timer = setTimeout(() => this.#serve(), MAX_HOLD_MS / 2);
  }

  #threadFor({ caller, home, moveMs }: Waiter, now: number): ScriptThread | undefined {
    const threads = [...this.#threads.values()];
    if (threads.filter(({ user }) => user?.caller === caller).length >= MAX_THREADS_PER_CALLER) return undefined;
    const isHeld = ({ user }: ScriptThread, ms: number) => user && now - user.since > ms;
    if (home && this.#threads.has(home.id) && !isHeld(home, MAX_HOLD_MS + moveMs)) return home.user ? undefined : home;
    const free = threads.find(({ user }) => !user);
    if (!free && threads.length < MAX_THREADS && threads.every((it) => isHeld(it, MAX_HOLD_MS))) void this.#grow();
    return free;
  }

  /** A thread is used only once it has loaded the engine, so that a task's time limit need not allow for that. */
  async #grow(): Promise<void> {
    if (this.#isGrowing) return;
    this.#isGrowing = true;
    const pool = this.#pool;
    const id: number | undefined = await loadEngineCode()
      .then((engineCode) => pool.run({ engineCode }))
      .catch((error) => pool === this.#pool && this.#onFailedStart(error));
    if (pool !== this.#pool) return;
    if (id) this.#threads.set(id, { id, forget: [] });
    this.#isGrowing = false;
    if (id) this.#serve();
  }

  /** While other threads work, the scripts can wait for those. Otherwise they fail, and the next one gets a new pool. */
  #onFailedStart(error: unknown): void {
    if (this.#threads.size > 0) return;
    void this.#pool.destroy();
    this.#pool = this.#newPool();
    this.#isGrowing = false;
    for (const waiter of this.#waiters) waiter.reject(error);
    this.#waiters.clear();
  }
}
