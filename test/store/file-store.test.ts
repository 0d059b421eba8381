import { existsSync, readdirSync, readFileSync, statSync, watch, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished, test, vi } from 'vitest';
import { z } from 'zod';
import { openStore } from '../../dist/src/store/open.js';
import { launch, tempDir } from '../fixtures/harness.js';

const kind = { name: 'things', version: 1, schema: z.union([z.string(), z.number()]) };

function setUp() {
  const stateDir = join(tempDir(), 'state');
  const warnings = [];
  const store = openStore({ stateDir, warn: (message) => warnings.push(message) });
  onTestFinished(() => store.close());
  const worker = (...args) =>
    launch(process.execPath, [fileURLToPath(new URL('worker.js', import.meta.url)), stateDir, ...args]);
  return { store, stateDir, warnings, worker, path: store.pathOf(kind, 'key') };
}

test('records are kept under any key, for their owner alone, and reading makes no folder', async () => {
  const { store, stateDir, path } = setUp();
  expect([await store.read(kind, 'key'), await store.list(kind), existsSync(stateDir)]).toEqual([
    { status: 'missing' },
    [],
    false,
  ]);
  const keys = ['key', 'KEY', '../../up', '', '__proto__', 'x'.repeat(5000)];
  for (const [index, key] of keys.entries()) await store.write(kind, key, index);
  expect((await store.list(kind)).sort((a, b) => a.value - b.value).map(({ key }) => key)).toEqual(keys);
  expect([stateDir, dirname(path), path].map((each) => statSync(each).mode & 0o777)).toEqual([0o700, 0o700, 0o600]);
  await store.remove(kind, 'key');
  expect(await store.read(kind, 'key')).toEqual({ status: 'missing' });
});

test('writes that overlap land in order', async () => {
  const { store } = setUp();
  for (let count = 1; count <= 20; count++) store.write(kind, 'key', count);
  expect(await store.read(kind, 'key')).toEqual({ status: 'found', value: 20 });
});

test.each([
  '',
  '{"version":1,"key":"key","val',
  '{"version":1,"key":"key","value":[]}',
  '{"version":1,"key":"other","value":1}',
])('the damaged record %j is reported once, set aside, and stays damaged until it is written', async (text) => {
  const { store, warnings, path } = setUp();
  await store.write(kind, 'key', 1);
  writeFileSync(path, text);
  expect([await store.read(kind, 'key'), await store.list(kind), await store.read(kind, 'key')]).toEqual([
    { status: 'damaged' },
    [],
    { status: 'damaged' },
  ]);
  expect(warnings).toEqual([expect.stringContaining(path)]);
  await store.write(kind, 'key', 2);
  expect((await store.read(kind, 'key')).value).toBe(2);
  expect(readFileSync(`${path}.damaged`, 'utf8')).toBe(text);
});

test('a newer record is reported and left untouched', async () => {
  const { store, warnings, path } = setUp();
  await store.write({ ...kind, version: 2 }, 'key', 1);
  const before = readFileSync(path, 'utf8');
  expect(await store.read(kind, 'key')).toEqual({ status: 'newer' });
  await expect(store.write(kind, 'key', 2)).rejects.toThrow('newer');
  await expect(store.remove(kind, 'key')).rejects.toThrow('newer');
  expect([readFileSync(path, 'utf8'), warnings.length]).toEqual([before, 1]);
});

test('an expired record goes missing, and a later write frees its space', async () => {
  const { store, path } = setUp();
  await store.write(kind, 'key', 1, { ttlMs: 60_000 });
  expect((await store.read(kind, 'key')).value).toBe(1);
  vi.setSystemTime(Date.now() + 61_000);
  onTestFinished(() => void vi.useRealTimers());
  expect(await store.read(kind, 'key')).toEqual({ status: 'missing' });
  await store.write(kind, 'other', 1);
  expect(existsSync(path)).toBe(false);
});

test('processes that share a lock lose no update, are seen by a watcher, and end by themselves', async () => {
  const { store, worker, path } = setUp();
  const changed = new Promise((resolve) => store.watch(kind, 'key', resolve));
  const ends = await Promise.all([1, 2, 3].map(() => worker('count', '20').ended));
  expect(ends).toEqual(Array(3).fill({ code: 0, signal: null, stdout: 'handlers 0\n', stderr: '' }));
  expect((await store.read(kind, 'key')).value).toBe(60);
  expect(readdirSync(dirname(path))).toHaveLength(1);
  await changed;
});

test('a process killed in the middle of a write leaves the old record or the new', async () => {
  const { store, worker, warnings, path } = setUp();
  const drafts = () => readdirSync(dirname(path)).filter((name) => name.endsWith('.tmp'));
  // A draft that is left behind proves that the kill came in the middle.
  do {
    const { child, waitFor, ended } = worker('write');
    await waitFor(/written/);
    const watcher = watch(dirname(path), (event) => event === 'change' && child.kill('SIGKILL'));
    await ended;
    watcher.close();
    const { value } = await store.read(kind, 'key');
    expect(value === value[0].repeat(4_000_000)).toBe(true);
  } while (drafts().length === 0);
  expect(warnings).toEqual([]);
});

test('closing ends the wait for a lock', async () => {
  const { store, worker } = setUp();
  await worker('hold').waitFor(/holding/);
  const waiting = store.withLock(kind, 'key', async () => {});
  await store.close();
  await expect(waiting).rejects.toThrow('closed');
});
