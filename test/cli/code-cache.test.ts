import {
  cpSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { fixture, launch, tempDir } from '../fixtures/harness.js';

/** A copy of the command line that has never run. */
function install() {
  const root = tempDir();
  const folder = join(root, 'dist/bundle');
  const bundle = readdirSync(fixture('../../dist/bundle')).find((name) => /^cli-\w+\.js$/.test(name));
  for (const file of ['package.json', 'dist/bundle/signalbox.js', `dist/bundle/${bundle}`])
    cpSync(fixture(`../../${file}`), join(root, file));
  symlinkSync(fixture('../../node_modules'), join(root, 'node_modules'));
  async function help(...args) {
    const { code, stdout, stderr } = await launch(process.execPath, [join(folder, 'signalbox.js'), ...args, '--help'])
      .ended;
    expect([code, stderr]).toEqual([0, '']);
    return stdout;
  }
  const caches = () => readdirSync(folder).flatMap((name) => (name.endsWith('.cache') ? join(folder, name) : []));
  return { help, caches, bundle: join(folder, bundle) };
}

test('each command adds its compiled code to the cache once', async () => {
  const { help, caches } = install();
  const inodeAfter = (command) => help(command).then(() => statSync(caches()[0]).ino);
  const first = await inodeAfter('call');
  expect(await inodeAfter('call')).toBe(first);
  const second = await inodeAfter('tools');
  expect(second).not.toBe(first);
  expect([await inodeAfter('call'), caches().length]).toEqual([second, 1]);
});

test('a cache that is cut short is replaced, and one that cannot be replaced does no harm', async () => {
  const { help, caches } = install();
  const expected = await help();
  const [cache] = caches();
  const { size } = statSync(cache);
  writeFileSync(cache, readFileSync(cache).subarray(0, size / 2));
  expect(await help()).toBe(expected);
  expect(statSync(cache).size).toBeGreaterThan(size / 2);

  rmSync(cache);
  mkdirSync(cache);
  expect([await help(), caches()]).toEqual([expected, [cache]]);
});

test('a patch of the same length takes effect', async () => {
  const { help, bundle } = install();
  utimesSync(bundle, 0, 0);
  await help();
  writeFileSync(bundle, readFileSync(bundle, 'utf8').replace('Set up servers:', 'SET UP SERVERS:'));
  expect(await help()).toContain('SET UP SERVERS:');
});
