import { addAbortListener, EventEmitter } from 'node:events';
import { type Report, type Start, type Step, type Task, tooMuchCpu } from '../../../workers/script-messages.js';
import { messageOf } from '../../text/printable.js';
import { RunFailure } from '../types.js';
import type { RunningScript } from './host.js';
import type { ScriptThread, ScriptThreads } from './threads.js';

/** The sandbox stops a script itself, except inside one long operation. Then its thread is ended, this much later. */
const OVERRUN_MS = 1000;
/** Other scripts live on the thread, so an abort first lets a short step finish. */
const ABORT_GRACE_MS = 100;
const SETTLEMENT_BYTES = 100;

let lastRun = 0;

/**
 * A script as its start and its steps. Its sandbox is rebuilt from those if the thread that held it is busy or gone,
 * which is why a waiting script needs no thread, and why ending a thread harms no other script.
 */
export class Program {
  readonly #run = ++lastRun;
  readonly #start: Start;
  readonly #threads: ScriptThreads;
  readonly #admitted: RunningScript;
  readonly #steps: Step[] = [];
  #home: ScriptThread | undefined;
  #bytes = 0;
  #seen = { cpuMs: 0, logs: 0, request: 0 };

  constructor(start: Start, threads: ScriptThreads, admitted: RunningScript) {
    this.#start = start;
    this.#threads = threads;
    this.#admitted = admitted;
    admitted.hold(start.code.length + (start.input?.json.length ?? 0));
  }

  /** Returns what is new after these steps. Throws a `RunFailure`, or the reason of an abort. */
  async advance(steps: Step[]): Promise<Report> {
    for (const step of steps) this.#keep(step);
    const request = { caller: this.#admitted.caller, home: this.#home, moveMs: this.#seen.cpuMs };
    let thread: ScriptThread | undefined;
    try {
      thread = await this.#threads.take(request, this.#admitted.signal);
      const report = thread === this.#home ? await this.#runOn(thread, { steps }, this.#seen.cpuMs) : undefined;
      return this.#note(report ?? (await this.#rebuildOn(thread)));
    } catch (error) {
      this.#admitted.signal.throwIfAborted();
      throw error instanceof RunFailure ? error : new RunFailure(`The script's thread failed: ${messageOf(error)}`);
    } finally {
      if (thread) this.#threads.release(thread);
    }
  }

  close(): void {
    this.#home?.forget.push(this.#run);
  }

  #keep(step: Step): void {
    const bytes = step.settled.reduce(
      (sum, { value, blocks = '' }) => sum + SETTLEMENT_BYTES + (value?.json.length ?? 0) + blocks.length,
      0,
    );
    const { maxDataBytes } = this.#start.limits;
    this.#bytes += bytes;
    if (this.#bytes > maxDataBytes) {
      throw new RunFailure(`The script's results add up to over ${maxDataBytes} bytes (scripts.maxDataBytes).`);
    }
    this.#admitted.hold(bytes);
    this.#steps.push(step);
  }

  async #rebuildOn(thread: ScriptThread): Promise<Report> {
    if (thread !== this.#home) this.close();
    this.#home = thread;
    const report = (await this.#runOn(thread, { start: this.#start, steps: this.#steps }, 0)) as Report;
    const requests = report.requests.filter(({ id }) => id > this.#seen.request);
    return { ...report, requests, logs: report.logs.slice(this.#seen.logs) };
  }

  #note(report: Report): Report {
    const { logs, request } = this.#seen;
    this.#seen = {
      cpuMs: report.cpuMs,
      logs: logs + report.logs.length,
      request: report.requests.at(-1)?.id ?? request,
    };
    this.#admitted.hold(report.requests.reduce((sum, it) => sum + ('args' in it ? it.args.length : 0), 0));
    return report;
  }

  async #runOn(thread: ScriptThread, task: Pick<Task, 'start' | 'steps'>, usedMs: number) {
    const { limits } = this.#start;
    const killing = new EventEmitter();
    let isKilled = false;
    const kill = () => {
      isKilled = true;
      killing.emit('abort');
    };
    // After a stall of this thread, an answer that is waiting must be heard first.
    const killIn = (ms: number) => setTimeout(() => setImmediate(() => isOver || kill()), ms);
    let isOver = false;
    let timer = killIn(limits.cpuMs - usedMs + OVERRUN_MS);
    const listener = addAbortListener(this.#admitted.signal, () => {
      clearTimeout(timer);
      if (!isOver) timer = killIn(ABORT_GRACE_MS);
    });
    try {
      return await this.#threads.run(thread, { run: this.#run, ...task }, killing);
    } catch (error) {
      throw isKilled ? new RunFailure(tooMuchCpu(limits)) : error;
    } finally {
      isOver = true;
      clearTimeout(timer);
      listener[Symbol.dispose]();
    }
  }
}
