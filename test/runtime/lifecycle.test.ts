import { appendFileSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { map } from 'rxjs';
import { expect, test } from 'vitest';
import {
  isAlive,
  nextEvent,
  recordEvents,
  start,
  tempDir,
  textOf,
  toolNames,
  untilState,
} from '../fixtures/harness.js';
import { gate, httpServer, localServer, stdioServer, text } from '../fixtures/servers.js';

const allow = { permissions: { default: 'allow' } };
const refusing = () =>
  localServer((server) => Object.assign(server.handlers, { initialize: () => server.fail(-32000, 'Not today') }));

function counted() {
  const log = join(tempDir(), 'starts');
  appendFileSync(log, '');
  return {
    entry: stdioServer((_server, { fs, log }) => fs.appendFileSync(log, 'x'), { log }),
    starts: () => readFileSync(log).length,
  };
}

test('every public state is reached', async () => {
  const server = localServer();
  const locked = await httpServer((_server, site) =>
    Object.assign(site, { intercept: (_request, response) => response.writeHead(401).end() }),
  );
  const runtime = start({
    mcpServers: { a: server.entry, b: { url: locked.url }, c: { ...localServer().entry, lazy: true } },
  });
  const transitions = recordEvents(runtime, 'transition');
  await runtime.settled();
  server.changed();
  await nextEvent(runtime, ({ to }) => to === 'refreshing');
  await runtime.close();
  const states = ['authenticating', 'connecting', 'failed', 'idle', 'ready', 'refreshing', 'stopped'];
  expect([...new Set(transitions.map(({ to }) => to))].sort()).toEqual(states);
});

test('settled waits for first attempts, and rejects only for a required server that is down', async () => {
  const mute = localServer((server) => Object.assign(server.handlers, { initialize: server.never }));
  const easy = start({
    mcpServers: { down: refusing().entry, off: { ...mute.entry, disabled: true, required: true } },
  });
  expect((await easy.settled()).servers).toMatchObject({ down: { state: 'failed' }, off: { state: 'stopped' } });
  expect((await start({ mcpServers: { s: mute.entry } }).settled({ timeoutMs: 20 })).servers.s.state).toBe(
    'connecting',
  );

  const late = refusing();
  const strict = start({ mcpServers: { s: { ...late.entry, required: true } } });
  await untilState(strict, 's', 'failed');
  await expect(strict.settled({ timeoutMs: 1 })).rejects.toThrow(/"s".*Not today/);
  late.handlers.initialize = localServer().handlers.initialize;
  expect((await strict.settled()).servers.s.state).toBe('ready');
});

test('a call brings the next attempt forward, once per backoff step', async () => {
  const server = refusing();
  const runtime = start({ mcpServers: { s: server.entry } });
  await untilState(runtime, 's', 'failed');
  for (let n = 0; n < 5; n++) expect((await runtime.call('mcp__s__echo')).error.message).toContain('Not today');
  expect(server.connections).toBe(2);
});

test.each([
  ['ignores', (server) => server.never()],
  ['refuses', (server) => server.fail(-32601, 'No ping here')],
])('a server that %s ping is not restarted', async (_how, answer) => {
  const server = localServer((server) => Object.assign(server.handlers, { ping: () => answer(server) }));
  const runtime = start({ mcpServers: { s: { ...server.entry, healthIntervalMs: 10, healthTimeoutMs: 30 } } });
  await server.saw('ping', 4);
  expect((await runtime.call('mcp__s__echo')).ok).toBe(true);
  expect(server.connections).toBe(1);
});

test('after an unanswered probe new calls wait unsent, and go to the replacement once the sent one has ended', async () => {
  const server = localServer();
  const runtime = start({ mcpServers: { s: { ...server.entry, healthIntervalMs: 30, healthTimeoutMs: 30 } } });
  const caller = new AbortController();
  const sent = runtime.call('mcp__s__hang', {}, { signal: caller.signal });
  await server.saw('tools/call');
  server.handlers.ping = server.never;
  server.handlers['tools/list'] = () => (server.connections > 1 ? { tools: server.tools } : server.never());
  await server.saw('tools/list', 2);
  const held = runtime.call('mcp__s__echo');
  await server.saw('notifications/cancelled', 2);
  expect([server.seen('tools/call').length, server.connections]).toEqual([1, 1]);

  caller.abort();
  expect((await sent).error.delivery).toBe('unknown');
  expect(await held).toMatchObject({ ok: true, warnings: [expect.stringContaining('restarted')] });
});

test('a lazy server starts once to list, is listed from the store later, and starts once for twenty calls', async () => {
  const { entry, starts } = counted();
  const config = { mcpServers: { s: { ...entry, lazy: true, required: true } } };
  const first = start(config);
  expect((await first.settled()).servers.s.state).toBe('idle');
  const { tools } = first.snapshot();
  await first.close();

  const second = start(config);
  expect(await second.settled()).toMatchObject({ tools, servers: { s: { state: 'idle' } } });
  expect([tools.length, starts()]).toEqual([3, 1]);
  const outcomes = await Promise.all(Array.from({ length: 20 }, () => second.call('mcp__s__pid')));
  expect([new Set(outcomes.map(textOf)).size, starts()]).toEqual([1, 2]);
  expect(outcomes.some(({ warnings }) => warnings)).toBe(false);
});

test('the stored catalogue is not used for a changed entry, and a denied call wakes nothing', async () => {
  const { entry, starts } = counted();
  const lazy = (env) => ({ mcpServers: { s: { ...entry, env, lazy: true } }, permissions: { deny: ['mcp__s__pid'] } });
  await start(lazy({ MODE: 'a' })).settled();
  const runtime = start(lazy({ MODE: 'b' }));
  await runtime.settled();
  expect((await runtime.call('mcp__s__pid')).error.code).toBe('denied');
  expect([runtime.snapshot().servers.s.state, starts()]).toEqual(['idle', 2]);
});

test('an unused server stops, keeps its tools listed, and is never stopped under a call', async () => {
  const server = localServer((server) =>
    server.tool('slow', () => new Promise((resolve) => setTimeout(resolve, 150, text('done')))),
  );
  const runtime = start({ mcpServers: { s: { ...server.entry, idleMs: 30, graceMs: 1 } } });
  expect(textOf(await runtime.call('mcp__s__slow'))).toBe('done');
  expect(runtime.snapshot().servers.s.state).toBe('ready');
  await untilState(runtime, 's', 'idle');
  expect(toolNames(runtime)).toHaveLength(3);
  expect((await runtime.call('mcp__s__echo')).ok).toBe(true);
  expect(server.connections).toBe(2);
});

test('configure touches only the servers that changed', async () => {
  const entry = stdioServer();
  const runtime = start({ mcpServers: { kept: entry, changed: entry, removed: entry } });
  const before = (await runtime.settled()).servers;
  const mcpServers = {
    kept: { ...entry, timeoutMs: 25 },
    changed: { ...entry, env: { A: '1' } },
    added: localServer().entry,
  };
  await runtime.configure({ ...allow, mcpServers });
  const after = (await runtime.settled()).servers;
  expect(Object.keys(after)).toEqual(['added', 'changed', 'kept']);
  expect(after.kept).toBe(before.kept);
  expect([before.changed.pid, before.removed.pid, after.changed.pid].map(isAlive)).toEqual([false, false, true]);
  expect((await runtime.call('mcp__kept__hang')).error.message).toContain('25 ms');

  await expect(runtime.configure({ mcpServers: 5 })).rejects.toThrow('mcpServers');
  expect(Object.keys(runtime.snapshot().servers)).toEqual(['added', 'changed', 'kept']);
});

test('a changed server restarts after its calls drain, and new calls wait for the new one', async () => {
  const finish = gate();
  const [old, next] = [localServer((server) => server.tool('slow', () => finish)), localServer()];
  const runtime = start({ mcpServers: { s: old.entry } });
  const running = runtime.call('mcp__s__slow');
  await old.saw('tools/call');
  await runtime.configure({ ...allow, mcpServers: { s: next.entry } });
  const waiting = runtime.call('mcp__s__echo');
  expect(next.connections).toBe(0);
  finish.open(text('finished'));
  expect([textOf(await running), (await waiting).ok]).toEqual(['finished', true]);
  expect([old, next].map((server) => server.seen('tools/call').length)).toEqual([1, 1]);
});

test('close lets calls finish for drainMs, refuses new ones, and says of the rest whether they may have run', async () => {
  const finish = gate();
  const server = localServer((server) => server.tool('slow', () => finish));
  const mute = localServer((server) => Object.assign(server.handlers, { initialize: server.never }));
  const runtime = start({ mcpServers: { s: server.entry, mute: mute.entry } });
  const calls = ['mcp__s__slow', 'mcp__s__hang', 'mcp__mute__echo'].map((name) => runtime.call(name));
  await server.saw('tools/call', 2);
  const closing = runtime.close({ drainMs: 100 });
  calls.push(runtime.call('mcp__s__echo'));
  finish.open(text(''));
  await closing;
  const endings = (await Promise.all(calls)).map(({ error }) => error && `${error.code} ${error.delivery}`);
  expect(endings).toEqual([undefined, 'closed unknown', 'closed not-sent', 'closed not-sent']);
  expect(runtime.snapshot()).toMatchObject({ tools: [], servers: { s: { state: 'stopped' } } });
});

test('a subscriber that throws harms nobody else', async () => {
  const runtime = start({ mcpServers: { s: localServer().entry } });
  const fail = () => {
    throw new Error('A bad subscriber');
  };
  runtime.events$.subscribe(fail);
  runtime.registry$.subscribe({ next: fail });
  runtime.registry$.pipe(map(fail)).subscribe();
  const warnings = recordEvents(runtime, 'warning');
  await untilState(runtime, 's', 'ready');
  expect((await runtime.call('mcp__s__echo')).ok).toBe(true);
  expect(warnings[0].message).toBe('A subscriber threw: A bad subscriber');
});

test('a snapshot is plain, frozen JSON, and registry$ replays it and completes on close', async () => {
  const runtime = start({ mcpServers: { s: localServer().entry, down: refusing().entry } });
  const snapshot = await runtime.settled();
  expect(JSON.parse(JSON.stringify(snapshot))).toStrictEqual(snapshot);
  expect(
    [snapshot, snapshot.tools, snapshot.tools[0], snapshot.servers, snapshot.servers.s].every(Object.isFrozen),
  ).toBe(true);
  const seen = [];
  runtime.registry$.subscribe({ next: (registry) => seen.push(registry), complete: () => seen.push('complete') });
  expect(seen[0]).toBe(runtime.snapshot());
  await runtime[Symbol.asyncDispose]();
  expect(seen.at(-1)).toBe('complete');
});
