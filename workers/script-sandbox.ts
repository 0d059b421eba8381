import type { QuickJSHandle } from 'quickjs-emscripten-core';
import { type Engine, mayHaveOddNulls, newEngine } from './script-engine.js';
import { extraGlobals } from './script-extras.js';
import { type Host, installGlobals } from './script-globals.js';
import { exactWriter } from './script-json.js';
import { type Report, type Start, type Step, tooMuchCpu } from './script-messages.js';
import { SCRIPT_FILE, ScriptOutput } from './script-output.js';
import { watchRejections } from './script-rejections.js';
import { endsInUncalledFunction, WATCH, withoutFence, withoutTypes, withWatchedPromises } from './script-source.js';

const JOBS_AT_ONCE = 100;
const NO_MODULES = 'A script can neither import nor export. Use `tools`, and `return` the result.';
const NO_MARKDOWN = 'Send the code alone, without the Markdown around it.';
const NEVER_CALLED =
  'The script defines a function and never calls it. Write its body alone, or end with a call such as `return main()`.';

type Value = QuickJSHandle | string | number | undefined;

/** One script in its engine. It does the same each time that it is given the same start and steps. */
export class Sandbox {
  readonly #start: Start;
  readonly #output: ScriptOutput;
  #engine!: Engine;
  #guest: Record<'settle' | 'failIfUnhandled', QuickJSHandle> | undefined;
  #javascript = '';
  #cpuMs = 0;
  #dueAt = Infinity;

  private constructor(start: Start) {
    this.#start = start;
    this.#output = new ScriptOutput(start.limits);
  }

  static async open(start: Start): Promise<Sandbox> {
    const sandbox = new Sandbox(start);
    const { memoryBytes } = start.limits;
    sandbox.#engine = await newEngine(memoryBytes, {
      onOutOfMemory() {
        sandbox.#output.stop(`The script ran out of memory: it may use ${memoryBytes} bytes (scripts.memoryBytes).`);
      },
      mustStop: () => sandbox.#mustStop(),
    });
    return sandbox;
  }

  get bytes(): number {
    return this.#engine.memory.buffer.byteLength;
  }

  /** Once a report has an `end`, the sandbox must not be used again. */
  advance(steps: Step[]): Report {
    const output = this.#output;
    const began = performance.now();
    this.#dueAt = began + this.#start.limits.cpuMs - this.#cpuMs;
    try {
      if (!this.#guest) this.#begin();
      for (const { at, settled } of steps) {
        if (!output.end) output.steps++;
        for (const { id, call, value, blocks } of settled) {
          if (!output.settle(id, call !== undefined) || this.#mustStop() || !this.#guest) continue;
          this.#run(this.#guest.settle, id, at, Number(call?.ok), value?.json, value?.mark, blocks);
        }
      }
    } catch (error) {
      // The engine itself has failed, and cannot be used again.
      output.fail({ message: error instanceof RangeError ? 'InternalError: stack overflow' : error });
    }
    if (output.end) this.#engine.release();
    this.#cpuMs += performance.now() - began;
    return output.report(this.#cpuMs);
  }

  #begin(): void {
    const { context } = this.#engine;
    const { code, input, seed, at, language } = this.#start;
    const evaluate = (source: string) => context.unwrapResult(context.evalCode(source, 'signalbox', { strict: true }));
    const isChecked = language > 1;
    const given = [this.#host(), seed, at, String(extraGlobals), isChecked ? this.#checks(evaluate) : undefined];
    const guest = this.#call(evaluate(`(${installGlobals})`), ...given);
    const { javascript, problem } = withoutTypes(isChecked ? withoutFence(code) : code);
    this.#javascript = javascript;
    const body = isChecked ? withWatchedPromises(javascript) : javascript;
    // On the first line, so that the lines keep their numbers.
    const script = context.evalCode(`(${WATCH} => (async function () {${body}\n})())`, SCRIPT_FILE, { type: 'global' });
    if (!guest) return;
    this.#guest = {
      settle: context.getProp(guest, 'settle'),
      failIfUnhandled: context.getProp(guest, 'failIfUnhandled'),
    };
    if (script.error) {
      const error = problem ?? this.#read(script.error);
      const advice = /^\s*(import|export)\b/m.test(javascript)
        ? NO_MODULES
        : /^\s*```/m.test(javascript) && NO_MARKDOWN;
      this.#output.fail(advice ? { ...error, message: `${error.message}. ${advice}` } : error);
    } else this.#run(context.getProp(guest, 'start'), script.value, input?.json, input?.mark);
  }

  #checks(evaluate: (source: string) => QuickJSHandle): QuickJSHandle {
    const { context } = this.#engine;
    const { code } = this.#start;
    const words = JSON.stringify({ mayHoldSymbols: code.includes('Symbol'), mayHoldToJson: code.includes('toJSON') });
    const checks = evaluate(`({ exactWriter: ${exactWriter}, watchRejections: ${watchRejections}, hints: ${words} })`);
    const look = (value: QuickJSHandle, json: QuickJSHandle) =>
      mayHaveOddNulls(context, value, json) ? context.true : context.false;
    context.setProp(context.getProp(checks, 'hints'), 'mayHaveOddNulls', context.newFunction('', look));
    return checks;
  }

  #host(): QuickJSHandle {
    const { context } = this.#engine;
    const output = this.#output;
    const functions: Host = {
      call: (target, args) => output.call(target, args),
      setTimer: (dueAt) => output.setTimer(dueAt),
      clearTimer: (id) => output.clearTimer(id),
      readClock: () => {
        output.hasReadClock = true;
      },
      log: (line) => output.log(line),
      returned: (json) => {
        output.returned(json);
        if (this.#start.language === 1) output.endIfReturned();
      },
      threw: (error) => output.fail(JSON.parse(error)),
    };
    const plain = (handle: QuickJSHandle) => {
      const type = context.typeof(handle);
      return type === 'string' ? context.getString(handle) : type === 'number' ? context.getNumber(handle) : undefined;
    };
    const host = context.newObject();
    for (const [name, run] of Object.entries(functions)) {
      const wrapped = context.newFunction(name, (...args) => context.newNumber(run(...args.map(plain)) ?? 0));
      context.setProp(host, name, wrapped);
    }
    return host;
  }

  /** Calls into the script, and lets it go on until it waits. */
  #run(entry: QuickJSHandle, ...args: Value[]): void {
    const { runtime } = this.#engine;
    this.#call(entry, ...args);
    while (!this.#mustStop() && runtime.hasPendingJob()) {
      const { error } = runtime.executePendingJobs(JOBS_AT_ONCE);
      if (error) this.#output.fail(this.#read(error));
    }
    if (this.#output.isIdle && !this.#output.end) this.#conclude();
  }

  #conclude(): void {
    const output = this.#output;
    if (this.#guest) this.#call(this.#guest.failIfUnhandled);
    if (output.didNothing && endsInUncalledFunction(this.#javascript)) output.fail({ message: NEVER_CALLED });
    output.endIfReturned();
  }

  #call(entry: QuickJSHandle, ...args: Value[]): QuickJSHandle | undefined {
    const { context } = this.#engine;
    const made = args.map((it) =>
      typeof it === 'string' ? context.newString(it) : typeof it === 'number' ? context.newNumber(it) : undefined,
    );
    const handles = args.map((it, index) => made[index] ?? (it as QuickJSHandle | undefined) ?? context.undefined);
    const result = context.callFunction(entry, context.undefined, handles);
    for (const handle of made) handle?.dispose();
    if (!result.error) return result.value;
    this.#output.fail(this.#read(result.error));
    return undefined;
  }

  #read(error: QuickJSHandle): { message: string; stack?: unknown } {
    const { name, message, stack } = this.#engine.context.dump(error) ?? {};
    return { message: `${name}: ${message}`, stack };
  }

  #mustStop(): boolean {
    const output = this.#output;
    if (performance.now() > this.#dueAt && !output.end) {
      output.stop(tooMuchCpu(this.#start.limits));
    }
    return output.end !== undefined;
  }
}
