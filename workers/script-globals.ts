// This function runs inside the sandbox, from its source text. So it can use nothing else of this module.
// biome-ignore-all lint/suspicious/noExplicitAny: a script may pass anything.
import type { exactWriter, WriterHints } from './script-json.js';
import type { watchRejections } from './script-rejections.js';

/** Texts cross as JSON. A request gives its id, or -1 if it is past a limit. */
export interface Host {
  call(target: string, args: string): number;
  setTimer(dueAt: number): number;
  clearTimer(id: number): void;
  /** Said at least once in each step that looks at the time. */
  readClock(): void;
  log(line: string): void;
  returned(json: string | undefined): void;
  threw(error: string): void;
}

/** What a script of language 1 runs without. */
export interface Checks {
  exactWriter: typeof exactWriter;
  watchRejections: typeof watchRejections;
  hints: WriterHints;
}

export function installGlobals(host: Host, seed: string, startedAt: number, extrasSource: string, checks?: Checks) {
  const global = globalThis as any;
  const { parse, stringify: plainStringify } = JSON;
  const RealDate = Date;
  const open = new Map<number, (isOk: boolean, value: unknown) => void>();
  /** The call that each error came from. */
  const failedCalls = new WeakMap<object, number>();
  const rejections = checks?.watchRejections();
  let clock = startedAt;
  let reads = 0;
  let isReadTold = false;

  function readClock(): number {
    if (!isReadTold) host.readClock();
    isReadTold = true;
    return clock;
  }

  // Time moves with the recorded steps. It also creeps as it is read, so that a loop which watches it ends.
  const now = () => {
    if (++reads % 2000 === 0) clock++;
    return readClock();
  };
  global.Date = function (...args: unknown[]) {
    return new.target
      ? Reflect.construct(RealDate, args.length ? args : [now()], new.target)
      : `${new RealDate(now())}`;
  };
  Object.assign(global.Date, { prototype: RealDate.prototype, now, parse: RealDate.parse, UTC: RealDate.UTC });
  RealDate.prototype.constructor = global.Date;
  global.performance = { now: () => now() - startedAt };

  // The sfc32 generator.
  let [a, b, c, d] = [0, 8, 16, 24].map((at) => Number.parseInt(seed.slice(at, at + 8), 16)) as any;
  Math.random = () => {
    const sum = (a + b + d) | 0;
    d = (d + 1) | 0;
    a = b ^ (b >>> 9);
    b = (c + (c << 3)) | 0;
    c = (((c << 21) | (c >>> 11)) + sum) | 0;
    return (sum >>> 0) / 2 ** 32;
  };

  function stringify(value: unknown, replacer?: any, indent?: any): string {
    try {
      return plainStringify(value, replacer, indent);
    } catch (error) {
      if (Array.isArray(replacer) || !/bigint/i.test(`${error}`)) throw error;
    }
    const marked = function (this: unknown, key: string, given: unknown) {
      const member = replacer ? replacer.call(this, key, given) : given;
      return typeof member === 'bigint' ? seed + member : member;
    };
    return plainStringify(value, marked, indent).replace(new RegExp(`"${seed}(-?\\d+)"`, 'g'), '$1');
  }
  JSON.stringify = stringify;

  function decode(json?: string, mark?: string): unknown {
    if (!mark) return json === undefined ? undefined : parse(json);
    const revive = (_: string, it: any) =>
      typeof it === 'string' && it.startsWith(mark) ? BigInt(it.slice(mark.length)) : it;
    return parse(json as string, revive);
  }

  // Plain JSON would show these as {}.
  const readable = (_: string, it: any) =>
    it instanceof Error
      ? { ...it, message: it.message }
      : it instanceof Map
        ? Object.fromEntries(it)
        : it instanceof Set
          ? [...it]
          : it;

  const write =
    checks?.exactWriter(stringify, checks.hints) ??
    ((value, as) => stringify(value, as === 'value' ? readable : undefined));

  function show(value: unknown): string {
    try {
      return typeof value === 'object' && !(value instanceof Error) ? stringify(value, readable) : String(value);
    } catch {
      return '[a value that cannot be shown]';
    }
  }

  function fail(error: any): void {
    const { stack, code, delivery } = error instanceof Error ? (error as any) : ({} as any);
    const message = error instanceof Error && error.name === 'Error' ? show(error.message) : show(error);
    host.threw(stringify({ message, stack, code, delivery, call: failedCalls.get(error) }));
  }

  function request(target: unknown[], args: unknown): Promise<unknown> {
    // Made here, where the stack still has the script's line.
    const error = new Error();
    return new Promise((resolve, reject) => {
      if (typeof target[0] !== 'string') throw new TypeError("call() takes a tool's name first.");
      const id = host.call(stringify(target), write(args ?? {}, 'arguments') ?? 'null');
      failedCalls.set(error, id);
      if (id < 0) fail(error);
      else open.set(id, (isOk, value) => (isOk ? resolve(value) : reject(Object.assign(error, value))));
    });
  }

  // `await` and JSON look for `then` and `toJSON`, and must not find tools there.
  const named = (target: object, member: (name: string) => unknown) =>
    new Proxy(target, {
      get: (_, name) => (typeof name === 'string' && name !== 'then' && name !== 'toJSON' ? member(name) : undefined),
    });
  global.call = (name: unknown, args: unknown) => request([name], args);
  global.tools = named({}, (server) =>
    named(
      (args: unknown) => request([server], args),
      (name) => (args: unknown) => request([name, server], args),
    ),
  );

  const log = (...values: unknown[]) => host.log(stringify(values.map(show).join(' ')));
  global.console = { log, info: log, warn: log, error: log, debug: log, table: log, dir: log };

  global.setTimeout = (work: (...args: unknown[]) => void, ms: unknown, ...args: unknown[]) => {
    const id = host.setTimer(readClock() + Math.max(0, Math.ceil(Number(ms)) || 0));
    if (id < 0) fail(new Error());
    else open.set(id, () => work(...args));
    return id;
  };
  global.clearTimeout = (id: number) => host.clearTimer(Number(id));
  global.sleep = (ms: number) => new Promise((resolve) => global.setTimeout(resolve, ms));

  // Few scripts use these, and compiling them would cost each one time.
  let extras: any;
  for (const name of ['atob', 'btoa', 'crypto', 'structuredClone', 'TextDecoder', 'TextEncoder']) {
    const set = (value: unknown) => Object.defineProperty(global, name, { value, writable: true });
    const get = () => {
      extras ??= new Function(`return (${extrasSource})()`)();
      return extras[name];
    };
    Object.defineProperty(global, name, { get, set, configurable: true });
  }

  return {
    start(script: (watch: unknown) => Promise<unknown>, json?: string, mark?: string): void {
      global.input = decode(json, mark);
      script(rejections?.watch)
        .then((value) => host.returned(write(value, 'value')))
        .catch(fail);
    },
    settle(id: number, at: number, isOk: number, json?: string, mark?: string, blocks?: string): void {
      clock = Math.max(clock, at);
      isReadTold = false;
      const settle = open.get(id);
      open.delete(id);
      try {
        const value = decode(json, mark);
        if (blocks) Object.defineProperty(value, 'content', { value: decode(blocks), writable: true });
        settle?.(isOk === 1, value);
      } catch (error) {
        fail(error);
      }
    },
    /** Until nothing is left to run, a handler may still come. */
    failIfUnhandled(): void {
      for (const reason of rejections?.reasons().slice(0, 1) ?? []) fail(reason);
    },
  };
}
