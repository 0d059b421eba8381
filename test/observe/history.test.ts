import { appendFileSync, mkdirSync, readdirSync, readFileSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { openPage, unruly } from '../fixtures/dashboard/page-client.js';
import { configFile, launchGateway, TOKEN_ENV, wireClient } from '../fixtures/gateway/clients.js';
import { launchCli, runCli, tempDir } from '../fixtures/harness.js';

const folder = () => join(process.env.SIGNALBOX_STATE_DIR, 'history');
const paths = () => readdirSync(folder()).map((name) => join(folder(), name));
const linesOf = (text) =>
  text
    .split('\n')
    .filter(Boolean)
    .map((line) => JSON.parse(line));
const broken = { mcpServers: { broken: { command: 'no-such-command', restart: 'never' } } };

/** What `watch --json` has printed by the time that `pattern` shows. */
async function watched(flags, pattern, warning = /^/) {
  const watch = launchCli(['watch', '--json', ...flags], { env: TOKEN_ENV });
  await watch.waitFor(pattern);
  await watch.waitFor(warning, 'stderr');
  watch.child.kill('SIGKILL');
  return linesOf((await watch.ended).stdout);
}

test('watch --since shows what earlier processes saw, once, in order, and past lines that it cannot read', async () => {
  const config = ['--config', configFile(broken)];
  const earlier = (await Promise.all([1, 2].map(() => watched(config, /"failed"/)))).flat();
  await watched(['--config', configFile({ mcpServers: { elsewhere: broken.mcpServers.broken } })], /"failed"/);
  const old = { ...earlier[0], version: 1, at: Date.now() - 7_200_000 };
  for (const path of paths()) {
    const odd = [old, { ...old, version: 2, at: Date.now() }, { ...old, at: 1e300 }, null];
    appendFileSync(path, `${odd.map((it) => JSON.stringify(it)).join('\r\n')}\n{"version":1,"ty`);
  }

  const events = await watched([...config, '--since', '1h'], /("to":"failed"[\s\S]*){3}/, /skipped 4 of its lines/);
  expect(events).toHaveLength(6);
  expect(events.slice(0, 4)).toEqual(expect.arrayContaining(earlier));
  expect(events.map(({ at }) => at)).toEqual(events.map(({ at }) => at).sort());
});

test('a gateway stores its failed calls without their arguments, and watch --url reads its history', async () => {
  const gateway = await launchGateway({ mcpServers: { desk: unruly() } });
  const client = await wireClient('modern', `${gateway.url}/mcp`);
  await client.call('desk__crash', { note: 'private' });
  await client.call('desk__echo', { text: 'back again' });

  const watch = launchCli(['watch', '--url', gateway.url, '--since', '2020-01-01'], { env: TOKEN_ENV });
  await watch.waitFor(/stopped -> connecting[\s\S]*ready -> failed {2}Its process exited[\s\S]*connecting -> ready/);
  gateway.child.kill();
  await gateway.ended;

  const [path] = paths();
  const text = readFileSync(path, 'utf8');
  expect(linesOf(text)).toEqual(
    expect.arrayContaining([
      expect.objectContaining({ version: 1, to: 'failed', stderr: expect.stringContaining('stderr <img') }),
      expect.objectContaining({ type: 'failed-calls', name: 'mcp__desk__crash', delivery: 'unknown', count: 1 }),
      expect.objectContaining({ to: 'stopped' }),
    ]),
  );
  expect(text).not.toContain('private');
  if (process.platform !== 'win32') expect(statSync(path).mode & 0o777).toBe(0o600);
});

test('the oldest files go when the history is too large, and a later format is left alone', async () => {
  mkdirSync(folder(), { recursive: true });
  function plant(name, bytes, ageDays) {
    const time = new Date(Date.now() - ageDays * 86_400_000);
    writeFileSync(join(folder(), name), Buffer.alloc(bytes));
    utimesSync(join(folder(), name), time, time);
  }
  for (let part = 1; part <= 20; part++) plant(`v1-aa-bb-${part}.jsonl`, 1024 * 1024, 21 - part);
  plant('v2-aa-bb-1.jsonl', 1, 100);
  launchCli(['watch', '--config', configFile(broken)]);
  const kept = Array.from({ length: 15 }, (_, index) => `v1-aa-bb-${index + 6}.jsonl`);
  await expect
    .poll(
      () =>
        readdirSync(folder())
          .filter((name) => name.includes('-aa-'))
          .sort(),
      { timeout: 20_000 },
    )
    .toEqual([...kept, 'v2-aa-bb-1.jsonl'].sort());
});

test('a history that cannot be stored is one warning, and a bad --since is bad usage', async () => {
  const state = tempDir();
  writeFileSync(join(state, 'history'), '');
  const watch = launchCli(['watch', '--config', configFile(broken)], { env: { SIGNALBOX_STATE_DIR: state } });
  await watch.waitFor(/-> failed/);
  watch.child.kill();
  expect((await watch.ended).stderr.match(/The history cannot be stored/g)).toHaveLength(1);
  expect(await runCli(['watch', '--since', '12'])).toMatchObject({ code: 2, stderr: expect.stringContaining('12h') });
});

test('escapes in names, descriptions and stderr reach no terminal', async () => {
  const blocker = configFile({});
  const config = ['--config', configFile({ mcpServers: { desk: unruly(), 'b\u001b[2J': unruly(blocker) } })];
  const watch = launchCli(['watch', ...config]);
  const [tools, status] = await Promise.all([runCli(['tools', '--json', ...config]), runCli(['status', ...config])]);
  await watch.waitFor(/b\\u001b\[2J: connecting -> failed/);
  expect(tools.stdout).toContain('about <img');
  expect(status.stdout + status.stderr).toContain('stderr <img');
  const all = [tools, status, watch.output].map(({ stdout, stderr }) => stdout + stderr).join('');
  for (const mark of '\u001b\u0007\u202e') expect(all).not.toContain(mark);
});

test('a night of crashes and lost calls fits on the timeline, whole', async () => {
  const file = configFile(broken);
  await watched(['--config', file], /"failed"/);
  const start = Date.now() - 13 * 3_600_000;
  const night = Array.from({ length: 1440 }, (_, round) => {
    const shared = { version: 1, server: 'broken', type: 'transition', at: start + round * 30_000 };
    const lost = { type: 'failed-calls', name: 'mcp__broken__x', code: 'unavailable', delivery: 'not-sent', count: 2 };
    return [
      { ...shared, from: 'failed', to: 'connecting' },
      { ...shared, from: 'connecting', to: 'ready', at: shared.at + 100 },
      { ...shared, from: 'ready', to: 'failed', at: shared.at + 2000, reason: 'It exited.' },
      { ...shared, ...lost, at: shared.at + 3000 },
    ];
  });
  writeFileSync(
    paths()[0],
    night
      .flat()
      .map((record) => `${JSON.stringify(record)}\n`)
      .join(''),
  );

  const page = await openPage((await launchGateway(file)).url);
  const { spans, lost } = await page.until(({ servers }) => servers?.find((server) => server.lost?.length));
  expect(spans[0].from).toBe(start);
  const crashes = spans.filter(({ reason }) => reason === 'It exited.');
  expect(crashes.reduce((sum, { attempts = 1 }) => sum + attempts, 0)).toBe(1440);
  expect(lost.reduce((sum, { count }) => sum + count, 0)).toBe(2880);
});
