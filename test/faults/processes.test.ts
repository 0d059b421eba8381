import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import {
  isAlive,
  nextEvent,
  recordEvents,
  start,
  tempDir,
  textOf,
  toolNames,
  until,
  untilState,
} from '../fixtures/harness.js';
import { stdioServer } from '../fixtures/servers.js';

const readyWithout = async (runtime, oldPid) =>
  (await until(runtime, ({ servers: { s } }) => s.state === 'ready' && s.pid !== oldPid)).servers.s;

test('an exit in mid-call fails that call as may-have-run, and the server returns with no call and no replay', async () => {
  const log = join(tempDir(), 'runs');
  const crashing = stdioServer(
    (server, { fs, log }) => {
      server.tool('crash', () => {
        fs.appendFileSync(log, 'x');
        console.error('out of widgets');
        process.exit(3);
      });
    },
    { log },
  );
  const runtime = start({ mcpServers: { s: crashing } });
  const before = await runtime.settled();

  const { error } = await runtime.call('mcp__s__crash');
  expect(error).toMatchObject({ code: 'connection-lost', delivery: 'unknown' });
  expect(error.message).toMatch(/code 3.*out of widgets.*may have run/);
  expect(runtime.snapshot().servers.s).toMatchObject({ state: 'failed', stale: true, cause: { exitCode: 3 } });

  expect(await readyWithout(runtime, before.servers.s.pid)).toMatchObject({ restarts: 1 });
  expect(readFileSync(log, 'utf8')).toBe('x');
  expect(runtime.snapshot().toolsRevision).toBe(before.toolsRevision);
  expect(JSON.stringify(runtime.snapshot().tools)).toBe(JSON.stringify(before.tools));
  expect((await runtime.call('mcp__s__echo')).warnings).toEqual([expect.stringMatching(/state .* was lost/)]);
  expect((await runtime.call('mcp__s__echo')).warnings).toBeUndefined();
});

test('a reply that is written just before an exit is delivered', async () => {
  const leaving = stdioServer((server) =>
    server.tool('bye', (_args, { id }) => {
      server.write({ jsonrpc: '2.0', id, result: server.text('bye') });
      process.exit(0);
    }),
  );
  expect(textOf(await start({ mcpServers: { s: leaving } }).call('mcp__s__bye'))).toBe('bye');
});

test('a server that is down at start is tried until it works', async () => {
  const flag = join(tempDir(), 'mended');
  const flaky = stdioServer((_server, { fs, flag }) => fs.existsSync(flag) || process.exit(1), { flag });
  const runtime = start({ mcpServers: { s: flaky } });
  await nextEvent(runtime, ({ to }) => to === 'failed');
  await nextEvent(runtime, ({ to }) => to === 'failed');
  writeFileSync(flag, '');
  expect(await untilState(runtime, 's', 'ready')).not.toHaveProperty('cause');
});

test('a server that crashes after every handshake is restarted ever more slowly', async () => {
  const doomed = stdioServer((server) => {
    server.handlers['tools/list'] = () => {
      setImmediate(() => process.exit(1));
      return { tools: [] };
    };
  });
  const runtime = start({ mcpServers: { s: doomed } });
  const delays = [];
  while (delays.length < 3) {
    await nextEvent(runtime, ({ to }) => to === 'failed');
    const { retryAt, since } = runtime.snapshot().servers.s;
    delays.push(retryAt - since);
  }
  expect(delays[2]).toBeGreaterThan(2 * delays[0]);
});

test('a frozen server is found and replaced', async () => {
  const runtime = start({ mcpServers: { s: { ...stdioServer(), healthIntervalMs: 100, healthTimeoutMs: 200 } } });
  const { pid } = await untilState(runtime, 's', 'ready');
  process.kill(pid, 'SIGSTOP');
  expect((await untilState(runtime, 's', 'failed')).cause.kind).toBe('frozen');
  await readyWithout(runtime, pid);
  expect(isAlive(pid)).toBe(false);
});

test('a call that times out has a frozen server probed at once', async () => {
  const runtime = start({ mcpServers: { s: { ...stdioServer(), healthIntervalMs: 3_600_000, healthTimeoutMs: 100 } } });
  const { pid } = await untilState(runtime, 's', 'ready');
  process.kill(pid, 'SIGSTOP');
  expect((await runtime.call('mcp__s__echo', {}, { timeoutMs: 50 })).error).toMatchObject({
    code: 'timeout',
    delivery: 'unknown',
  });
  await readyWithout(runtime, pid);
});

test('a shorter healthIntervalMs applies to the running server at once', async () => {
  const entry = { ...stdioServer(), healthIntervalMs: 3_600_000, healthTimeoutMs: 100 };
  const runtime = start({ mcpServers: { s: entry } });
  const { pid } = await untilState(runtime, 's', 'ready');
  process.kill(pid, 'SIGSTOP');
  await runtime.configure({ mcpServers: { s: { ...entry, healthIntervalMs: 50 } } });
  expect((await untilState(runtime, 's', 'failed')).cause.kind).toBe('frozen');
});

test('a server that is blocked by one long call is left alone', async () => {
  const busy = stdioServer((server) =>
    server.tool('grind', () => server.text(Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 800))),
  );
  const runtime = start({ mcpServers: { s: { ...busy, healthIntervalMs: 100, healthTimeoutMs: 200 } } });
  const { pid } = await untilState(runtime, 's', 'ready');
  expect((await runtime.call('mcp__s__grind')).ok).toBe(true);
  expect(textOf(await runtime.call('mcp__s__pid'))).toBe(String(pid));
});

test('servers that never answer the handshake or the listing hold up no other', async () => {
  const mute = (method) =>
    stdioServer((server, { method }) => Object.assign(server.handlers, { [method]: server.never }), { method });
  const hung = Array.from({ length: 20 }, (_, n) => [`hung${n}`, { command: 'sleep', args: ['600'] }]);
  const mcpServers = { ...Object.fromEntries(hung), a: mute('initialize'), b: mute('tools/list'), good: stdioServer() };
  const runtime = start({ mcpServers });
  expect(textOf(await runtime.call('mcp__good__echo', { text: 'hi' }))).toBe('hi');
  expect([runtime.snapshot().servers.a.state, runtime.snapshot().servers.b.state]).toEqual([
    'connecting',
    'connecting',
  ]);
  const { error } = await runtime.call('mcp__a__echo', {}, { timeoutMs: 20 });
  expect(error).toMatchObject({
    code: 'timeout',
    delivery: 'not-sent',
    message: expect.stringContaining('"a" to be ready'),
  });
});

test('an attempt that runs out of time says so, and its process is ended', async () => {
  const runtime = start({
    mcpServers: { s: { command: 'sleep', args: ['600'], connectTimeoutMs: 100, restart: 'never' } },
  });
  const { pid } = (await until(runtime, ({ servers }) => servers.s.pid)).servers.s;
  expect((await untilState(runtime, 's', 'failed')).cause.message).toBe(
    'It did not answer the handshake within 100 ms.',
  );
  await vi.waitFor(() => expect(isAlive(pid)).toBe(false), 10_000);
});

test('banners and log lines on stdout are skipped, counted and shown', async () => {
  const chatty = stdioServer(() => console.log('Welcome!\r\n{"level":30,"id":1,"msg":"up"}\n42\n[info] listening'));
  const runtime = start({ mcpServers: { s: chatty } });
  expect((await runtime.call('mcp__s__echo')).ok).toBe(true);
  expect(runtime.snapshot().servers.s.warnings).toEqual([
    'Skipped 4 lines on stdout that are not MCP. The last: [info] listening',
  ]);
});

test('a flood on stderr is drained, and only its tail is kept', async () => {
  const flooding = stdioServer(async () => {
    await new Promise((resolve) => process.stderr.write(`${'noise\n'.repeat(1e6)}last words`, resolve));
    process.exit(1);
  });
  const { cause } = await untilState(start({ mcpServers: { s: flooding } }), 's', 'failed');
  expect(cause.stderr).toMatch(/last words$/);
  expect(cause.stderr.length).toBeLessThanOrEqual(4000);
});

test.each([
  [{ command: 'no-such-program', env: { PATH: '/nowhere' } }, '"no-such-program" was not found on PATH (/nowhere)'],
  [{ command: process.execPath, cwd: '/no/such/folder' }, '/no/such/folder does not exist'],
  [{ command: import.meta.filename }, 'EACCES'],
  [{ command: 'sh', args: ['-c', 'kill -SEGV $$'] }, 'SIGSEGV'],
  [{ command: 'node', args: ['${NEVER_SET}'] }, 'NEVER_SET'],
])('a server that cannot start says why: %j', async (entry, reason) => {
  const { error } = await start({ mcpServers: { s: entry } }).call('mcp__s__anything');
  expect(error).toMatchObject({ code: 'unavailable', delivery: 'not-sent', message: expect.stringContaining(reason) });
});

test('a reply of 32 MB arrives, and one over the limit fails its own call only, wherever its id stands', async () => {
  const wordy = stdioServer((server) => {
    server.tool('big', ({ size }) => server.text('x'.repeat(size)));
    server.tool('idLast', ({ size }, { id }) => {
      server.write({ result: { id: 1, ...server.text('x'.repeat(size)) }, jsonrpc: '2.0', id });
      return server.never();
    });
    server.tool('nulls', ({ size }, { id }) => {
      server.write({ jsonrpc: '2.0', id, method: null, result: server.text('x'.repeat(size)), error: null });
      return server.never();
    });
  });
  const runtime = start({ mcpServers: { s: wordy, small: { ...wordy, maxMessageBytes: 100_000 } } });
  expect(textOf(await runtime.call('mcp__s__big', { size: 32e6 })).length).toBe(32e6);
  const outcomes = await Promise.all(
    ['big', 'idLast', 'nulls', 'echo'].map((tool) => runtime.call(`mcp__small__${tool}`, { size: 1e6 })),
  );
  expect(outcomes.map(({ error }) => error?.code)).toEqual([...Array(3).fill('result-too-large'), undefined]);
  expect(runtime.snapshot().servers.small.restarts).toBeUndefined();
});

test('a server that closes its stdin fails the call and is replaced', async () => {
  const script = `read l; echo '{"jsonrpc":"2.0","id":1,"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{}}}}'
    read l; read l; exec 0<&-; echo '{"jsonrpc":"2.0","id":2,"result":{"tools":[{"name":"t"}]}}'; sleep 600`;
  const runtime = start({ mcpServers: { s: { command: 'sh', args: ['-c', script] } } });
  const { pid } = await untilState(runtime, 's', 'ready');
  expect((await runtime.call('mcp__s__t')).error.message).toContain('closed its stdin');
  await readyWithout(runtime, pid);
});

test('output that is split at random bytes gives the same results', async () => {
  const splitting = stdioServer((server) =>
    server.tool('split', async ({ text, cuts }, { id }) => {
      const bytes = Buffer.from(`banner é\r\n${JSON.stringify({ jsonrpc: '2.0', id, result: server.text(text) })}\r\n`);
      const ends = [...cuts.map((cut) => cut % bytes.length).sort((a, b) => a - b), bytes.length];
      for (const [index, end] of ends.entries()) {
        process.stdout.write(bytes.subarray(ends[index - 1] ?? 0, end));
        await new Promise((resolve) => setTimeout(resolve, 1));
      }
      return server.never();
    }),
  );
  const runtime = start({ mcpServers: { s: splitting } });
  const property = fc.asyncProperty(
    fc.string({ unit: 'binary', minLength: 20 }),
    fc.array(fc.nat(), { maxLength: 12 }),
    async (text, cuts) => {
      expect(textOf(await runtime.call('mcp__s__split', { text, cuts }))).toBe(text);
    },
  );
  await fc.assert(property, { seed: 7, numRuns: 40 });
});

test('a child gets the allow-listed variables and its own, and no others', async () => {
  vi.stubEnv('HOST_SECRET', 'not for children');
  vi.stubEnv('HTTPS_PROXY', 'http://127.0.0.1:1');
  const telling = stdioServer((server) => server.tool('env', () => server.text(JSON.stringify(process.env))));
  const env = JSON.parse(
    textOf(await start({ mcpServers: { s: { ...telling, env: { OWN: '1' } } } }).call('mcp__s__env')),
  );
  vi.unstubAllEnvs();
  expect(env).toMatchObject({ OWN: '1', HTTPS_PROXY: 'http://127.0.0.1:1', PATH: process.env.PATH });
  expect(env).not.toHaveProperty('HOST_SECRET');
});

test('with restart "never", a failed server loses its tools at once and waits for reconnect', async () => {
  const runtime = start({ mcpServers: { s: { ...stdioServer(), restart: 'never' } } });
  const transitions = recordEvents(runtime, 'transition');
  process.kill((await untilState(runtime, 's', 'ready')).pid, 'SIGKILL');
  expect(await untilState(runtime, 's', 'failed')).not.toHaveProperty('retryAt');
  expect(toolNames(runtime)).toEqual([]);
  expect((await runtime.call('mcp__s__echo')).error).toMatchObject({ code: 'unavailable', delivery: 'not-sent' });
  runtime.reconnect('s');
  expect((await runtime.call('mcp__s__echo')).ok).toBe(true);
  expect(transitions.map(({ to }) => to)).toEqual(['connecting', 'ready', 'failed', 'connecting', 'ready']);
});

test('what a server leaves unread does not pile up without end', async () => {
  const runtime = start({ mcpServers: { s: stdioServer() } });
  const { pid } = await untilState(runtime, 's', 'ready');
  process.kill(pid, 'SIGSTOP');
  const args = { text: 'x'.repeat(35e6) };
  for (const code of ['timeout', 'timeout', 'overloaded']) {
    expect((await runtime.call('mcp__s__echo', args, { timeoutMs: 1 })).error.code).toBe(code);
  }
  process.kill(pid, 'SIGKILL');
});

test('a banner with no newline does not swallow the reply after it', async () => {
  const runtime = start({ mcpServers: { s: stdioServer(() => process.stdout.write('Starting... ')) } });
  expect((await runtime.settled()).servers.s).toMatchObject({
    state: 'ready',
    warnings: [expect.stringContaining('Starting...')],
  });
});
