#!/usr/bin/env node
// Runs the command line's bundle, and keeps its compiled code in a file beside it, which halves the time to start.
// Node's own compile cache needs Node 22, and leaves out the functions that are compiled at their first call.
import { createRequire } from 'node:module';
import type { main } from './main.js';

/** The build fills in the bundle's name. */
declare const BUNDLE_NAME: string;

/** A command that runs for longer has started by then. Much later, V8 would have dropped the code that starts it. */
const SAVE_AFTER_MS = 2000;

// Importing a built-in loads all of its lazy members too.
const require = createRequire(import.meta.url);
const fs: typeof import('node:fs') = require('node:fs');
const { cachedDataVersionTag }: typeof import('node:v8') = require('node:v8');
const { Script }: typeof import('node:vm') = require('node:vm');

const isOnV8 = !process.versions.bun;
const bundle = require.resolve(`./${BUNDLE_NAME}`);
// Whoever can write there can change the program anyway. V8 itself compares only the source's length.
const cacheFile = isOnV8
  ? `${bundle}.${Math.floor(fs.statSync(bundle).mtimeMs / 1000)}.${cachedDataVersionTag()}.cache`
  : undefined;
const command = /^[a-z-]+$/.exec(process.argv[2] ?? '')?.[0] ?? '';

const { script, commands } = compile();
if (cacheFile && !commands.includes(command)) {
  const saveOnSuccess = (code: number) => code === 0 && save(cacheFile);
  process.once('exit', saveOnSuccess);
  setTimeout(() => process.off('exit', saveOnSuccess) && save(cacheFile), SAVE_AFTER_MS).unref();
}
const program: { main: typeof main } = script.runInThisContext()(require, import.meta.url, (id: string) => import(id));
await program.main();

function compile(): { script: InstanceType<typeof Script>; commands: string[] } {
  const { cachedData, commands = [] } = cacheFile ? readCache(cacheFile) : {};
  const script = new Script(fs.readFileSync(bundle, 'latin1'), { filename: bundle, cachedData });
  return { script, commands: script.cachedDataRejected ? [] : commands };
}

/** Its first line names the commands whose code it holds. */
function readCache(path: string): { cachedData?: Buffer; commands?: string[] } {
  try {
    const bytes = fs.readFileSync(path);
    const lineEnd = bytes.indexOf('\n');
    return { cachedData: bytes.subarray(lineEnd + 1), commands: bytes.toString('latin1', 0, lineEnd).split(' ') };
  } catch {
    return {};
  }
}

function save(path: string): void {
  const draft = `${path}.${Math.random().toString(36).slice(2)}.cache`;
  try {
    fs.writeFileSync(draft, `${[...commands, command].join(' ')}\n`, { flag: 'wx', mode: 0o644 });
    // V8 has no checksum, so a power cut must not leave a part of it unwritten.
    fs.appendFileSync(draft, script.createCachedData(), { flush: true });
    fs.renameSync(draft, path);
  } catch {
    // In a folder that is read-only or full, commands only start more slowly.
    if (fs.existsSync(draft)) fs.rmSync(draft);
  }
}
