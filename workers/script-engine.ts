import variant from '@jitl/quickjs-wasmfile-release-sync';
import {
  newQuickJSWASMModuleFromVariant,
  newVariant,
  type QuickJSContext,
  type QuickJSHandle,
  type QuickJSSyncVariant,
} from 'quickjs-emscripten-core';

const PAGE_BYTES = 65_536;
/** What the engine was built to start with. */
const FIRST_PAGES = 256;
/** The engine tries to grow by less and less before it gives up. */
const TRIES_TO_GROW = 3;
/** Much more would overflow the thread's own stack first. */
const STACK_BYTES = 512 * 1024;
/** The bytes of an infinity or NaN of either sign, as Latin-1. The rarest come first, which makes the search quick. */
const NOT_FINITE = /[\xf0\xf8][\x7f\xff](?<=\0{6}..)/s;

interface Memory {
  buffer: ArrayBuffer;
  grow(pages: number): number;
}

type Imports = Record<string, Record<string, unknown>>;

interface Guard {
  onOutOfMemory(): void;
  /** Asked every few thousand instructions. */
  mustStop(): boolean;
}

// Node's types leave it out.
declare const WebAssembly: {
  Instance: new (module: object, imports: Imports) => object;
  Memory: new (pages: { initial: number; maximum: number }) => Memory;
};

let wasmModule: object;

/** Comes before the first `newEngine`. */
export function useEngineCode(compiled: object): void {
  wasmModule = compiled;
}

/** The memory of a finished engine, kept for reuse. */
let spare: { memory: Memory; memoryBytes: number } | undefined;

export type Engine = Awaited<ReturnType<typeof newEngine>>;

/**
 * QuickJS in a memory of its own, which is dropped or wiped whole and so needs no freeing. The memory's maximum is what holds
 * a script: QuickJS's own limit misses most allocations in this build.
 */
export async function newEngine(memoryBytes: number, { onOutOfMemory, mustStop }: Guard) {
  const memory = takeMemory(memoryBytes);
  const grow = Object.getPrototypeOf(memory).grow.bind(memory);
  let failures = 0;
  memory.grow = (pages) => {
    try {
      const before = grow(pages);
      failures = 0;
      return before;
    } catch (error) {
      if (++failures === TRIES_TO_GROW) onOutOfMemory();
      throw error;
    }
  };
  let isStopped = false;
  // A promise swallows even an interrupt, so a script that keeps running is stopped by throwing from a WebAssembly import.
  const guarded =
    (run: (...args: unknown[]) => unknown) =>
    (...args: unknown[]) => {
      if (isStopped) throw new Error('The script did not stop.');
      return run(...args);
    };
  const emscriptenModule = {
    instantiateWasm(imports: Imports, onReady: (instance: object) => void) {
      for (const group of Object.values(imports)) {
        for (const [name, it] of Object.entries(group))
          if (typeof it === 'function') group[name] = guarded(it as never);
      }
      onReady(new WebAssembly.Instance(wasmModule, imports));
    },
    // It would print its own failures on the host's stdout and stderr.
    print() {},
    printErr() {},
  };
  const options = { wasmMemory: memory as never, emscriptenModule: emscriptenModule as object };
  const quickjs = await newQuickJSWASMModuleFromVariant(newVariant(variant as unknown as QuickJSSyncVariant, options));
  Object.assign((quickjs as unknown as { module: object }).module, textCopiers(memory));
  const runtime = quickjs.newRuntime({ maxStackSizeBytes: STACK_BYTES });
  runtime.setInterruptHandler(() => {
    isStopped = mustStop();
    return isStopped;
  });
  const release = () => {
    if (memory.buffer.byteLength === FIRST_PAGES * PAGE_BYTES) spare = { memory, memoryBytes };
  };
  return { memory, runtime, context: runtime.newContext(), release };
}

/** In place of Emscripten's, which go through a text one character at a time. */
function textCopiers(memory: Memory) {
  return {
    lengthBytesUTF8: (text: string) => Buffer.byteLength(text),
    stringToUTF8(text: string, at: number, bytes: number) {
      const target = Buffer.from(memory.buffer, at, bytes);
      target[target.write(text)] = 0;
    },
    UTF8ToString(at: number) {
      const rest = Buffer.from(memory.buffer, at);
      return at === 0 ? '' : rest.toString('utf8', 0, rest.indexOf(0));
    },
  };
}

/** Looks for NaN and infinities in the engine's binary form of a value. A value that has no such form counts as odd. */
export function mayHaveOddNulls(context: QuickJSContext, value: QuickJSHandle, json: QuickJSHandle): boolean {
  // In a list, `undefined` becomes null too.
  if (/[[,]null/.test(context.getString(json))) return true;
  const encoded = context.encodeBinaryJSON(value);
  try {
    return context
      .getArrayBuffer(encoded)
      .consume(({ value: { buffer, byteOffset, length } }) =>
        NOT_FINITE.test(Buffer.from(buffer, byteOffset, length).toString('latin1')),
      );
  } catch {
    return true;
  } finally {
    encoded.dispose();
  }
}

/** Each new memory brings a full garbage collection closer, which costs several times as much as wiping an old one. */
function takeMemory(memoryBytes: number): Memory {
  const memory = spare?.memoryBytes === memoryBytes ? spare.memory : undefined;
  spare = undefined;
  if (!memory) return new WebAssembly.Memory({ initial: FIRST_PAGES, maximum: Math.floor(memoryBytes / PAGE_BYTES) });
  new Uint8Array(memory.buffer).fill(0);
  return memory;
}
