import { getEventListeners } from 'node:events';
import { pino } from 'pino';
import { expect, onTestFinished, test, vi } from 'vitest';
import { recordEvents, start, textOf } from '../fixtures/harness.js';
import { gate, localServer, text } from '../fixtures/servers.js';

async function connected(setUp, settings, options) {
  const server = localServer(setUp);
  const runtime = start({ mcpServers: { s: { ...server.entry, ...settings } } }, options);
  await runtime.settled();
  return { server, runtime };
}

const withSchema = (properties, more) => (server) =>
  server.tool('t', (args) => text(JSON.stringify(args)), { inputSchema: { type: 'object', properties, ...more } });

/** Reports progress every 20 ms, `steps` times. */
const steady = (server) =>
  server.tool('steady', async ({ steps }, { progress }) => {
    for (let step = 1; step <= steps && server.seen('notifications/cancelled').length === 0; step++) {
      await new Promise((resolve) => setTimeout(resolve, 20));
      progress(step);
    }
    return text('done');
  });

test('a call to a server that is still connecting waits for it', async () => {
  const listing = gate();
  const server = localServer((server) => Object.assign(server.handlers, { 'tools/list': () => listing }));
  const runtime = start({ mcpServers: { s: server.entry } });
  expect(runtime.snapshot().servers.s.state).toBe('connecting');
  const outcome = runtime.call('mcp__s__echo', { text: 'waited' });
  await server.saw('tools/list');
  listing.open({ tools: server.tools });
  expect(textOf(await outcome)).toBe('waited');
});

test('an unknown name gets a suggestion, and nothing that is passed makes a call reject', async () => {
  const { runtime, server } = await connected();
  for (const name of ['mcp__s__ecko', 'echo']) {
    expect((await runtime.call(name)).error).toMatchObject({
      code: 'unknown-tool',
      delivery: 'not-sent',
      message: expect.stringContaining('Did you mean mcp__s__echo?'),
    });
  }
  for (const name of [undefined, '', '__proto__', 'mcp__other__echo'])
    expect((await runtime.call(name)).error.code).toBe('unknown-tool');
  const circular = {};
  circular.self = circular;
  const nested = (depth) => JSON.parse(`${'{"a":'.repeat(depth)}1${'}'.repeat(depth)}`);
  for (const args of [circular, [1], 5, nested(1001), nested(50_000)]) {
    expect((await runtime.call('mcp__s__echo', args)).error).toMatchObject({
      code: 'invalid-arguments',
      delivery: 'not-sent',
    });
  }
  expect(server.seen('tools/call')).toEqual([]);
  expect((await runtime.call('mcp__s__echo', nested(1000))).ok).toBe(true);
});

test('wrong arguments are named field by field, and are not sent', async () => {
  const properties = { mode: { enum: ['a', 'b'] }, at: { type: 'object', properties: { x: { type: 'integer' } } } };
  const { runtime, server } = await connected(
    withSchema(properties, { required: ['path'], additionalProperties: false }),
  );
  const { error } = await runtime.call('mcp__s__t', { mode: 'c', at: { x: 1.5 }, extra: 1 });
  for (const problem of [
    '"path" is required',
    '"extra" is not a known field',
    '"mode" must be one of ["a","b"]',
    '"at.x" must be integer',
  ]) {
    expect(error.message).toContain(problem);
  }
  expect(server.seen('tools/call')).toEqual([]);
});

test('a string is parsed only where the schema forbids one and the parsed value fits', async () => {
  const { runtime } = await connected(
    withSchema({
      n: { type: 'integer' },
      list: { type: 'array', items: { type: 'number' } },
      maybe: { anyOf: [{ type: 'object' }, { type: 'null' }] },
      either: { type: ['string', 'number'] },
      short: { anyOf: [{ type: 'string', maxLength: 1 }, { type: 'number' }] },
    }),
  );
  const args = Object.freeze({ n: '5', list: '[1,"2"]', maybe: '{"a":1}', either: '7' });
  expect(JSON.parse(textOf(await runtime.call('mcp__s__t', args)))).toEqual({
    n: 5,
    list: [1, 2],
    maybe: { a: 1 },
    either: '7',
  });
  expect(textOf(await runtime.call('mcp__s__t', { maybe: null }))).toBe('{"maybe":null}');
  expect(textOf(await runtime.call('mcp__s__t', '{"n":1}'))).toBe('{"n":1}');
  for (const wrong of [{ n: '1.5' }, { list: '{}' }, { short: '12' }]) {
    expect((await runtime.call('mcp__s__t', wrong)).error.code).toBe('invalid-arguments');
  }
});

test('a timeout cancels at the server, and the late reply reaches nobody', async () => {
  const late = gate();
  const { runtime, server } = await connected((server) => server.tool('slow', () => late), {
    tools: { slow: { timeoutMs: 30 } },
  });
  const { error } = await runtime.call('mcp__s__slow');
  expect(error).toMatchObject({
    code: 'timeout',
    delivery: 'unknown',
    message: expect.stringMatching(/30 ms.*may have run/),
  });
  expect((await server.saw('notifications/cancelled')).params.requestId).toBe(server.seen('tools/call')[0].id);
  late.open(text('late'));
  expect(textOf(await runtime.call('mcp__s__echo', { text: 'next' }))).toBe('next');
  expect(server.seen('tools/call')).toHaveLength(2);
});

test('one signal cancels many calls, sent or not, and keeps no listener', async () => {
  const { runtime, server } = await connected(undefined, { maxConcurrent: 1 });
  const caller = new AbortController();
  const calls = Array.from({ length: 30 }, () => runtime.call('mcp__s__hang', {}, { signal: caller.signal }));
  await server.saw('tools/call');
  caller.abort();
  const errors = (await Promise.all([...calls, runtime.call('mcp__s__echo', {}, { signal: caller.signal })])).map(
    ({ error }) => error,
  );
  expect(errors.map(({ code, delivery }) => `${code} ${delivery}`)).toEqual([
    'cancelled unknown',
    ...Array(30).fill('cancelled not-sent'),
  ]);
  expect(server.seen('tools/call')).toHaveLength(1);
  expect(getEventListeners(caller.signal, 'abort')).toEqual([]);
});

test('progress flows back and restarts the timeout, with or without a listener', async () => {
  const { runtime } = await connected(steady, { timeoutMs: 400 });
  const seen = [];
  const onProgress = ({ progress }) => {
    seen.push(progress);
    throw new Error('A listener that throws');
  };
  const outcomes = await Promise.all(
    [{ onProgress }, {}].map((options) => runtime.call('mcp__s__steady', { steps: 30 }, options)),
  );
  expect(outcomes.map(textOf)).toEqual(['done', 'done']);
  expect(seen).toEqual(Array.from({ length: 30 }, (_, n) => n + 1));
});

test('progress cannot extend a call past maxTimeoutMs, but a larger timeoutMs raises that', async () => {
  const { runtime } = await connected(steady, { timeoutMs: 200, maxTimeoutMs: 300 });
  expect((await runtime.call('mcp__s__steady', { steps: 20 }, { timeoutMs: Number.POSITIVE_INFINITY })).ok).toBe(true);
  expect((await runtime.call('mcp__s__steady', { steps: 1e6 })).error.message).toContain('at maxTimeoutMs');
});

test("a server's errors are answers", async () => {
  const { runtime } = await connected((server) => {
    server.tool('refuses', () => ({ ...text('No such file'), isError: true }));
    server.tool('breaks', () => server.fail(-32001, 'Request timed out'));
  });
  expect(await runtime.call('mcp__s__refuses')).toMatchObject({
    error: { code: 'tool-error', delivery: 'answered', message: expect.stringContaining('No such file') },
    result: { isError: true },
  });
  expect((await runtime.call('mcp__s__breaks')).error).toMatchObject({
    code: 'server-error',
    delivery: 'answered',
    rpc: { code: -32001 },
  });
});

test.each([
  [{ content: 'plain' }, text('plain')],
  [{ content: ['a', { text: 'b' }] }, { content: [...text('a').content, ...text('b').content] }],
  [
    { content: { type: 'text', text: { n: 1 } }, isError: null },
    { ...text('{"n":1}'), isError: false },
  ],
  [{ structuredContent: { n: 1 } }, { content: [], structuredContent: { n: 1 } }],
  [
    { content: [{ type: 'hologram' }], extra: 1 },
    { content: [{ type: 'hologram' }], extra: 1 },
  ],
  [{ content: [5] }, 'malformed-result'],
  [null, 'malformed-result'],
])('the reply %j is delivered if its meaning is plain', async (reply, expected) => {
  const { runtime } = await connected((server) => server.tool('t', () => reply));
  const { result, error } = await runtime.call('mcp__s__t');
  expect(result ?? error.code).toEqual(expected);
});

test('output that misses its schema is delivered with a warning', async () => {
  const outputSchema = { type: 'object', properties: { n: { type: 'number' } } };
  const { runtime } = await connected((server) =>
    server.tool('t', (args) => ({ content: [], structuredContent: args }), { outputSchema }),
  );
  expect((await runtime.call('mcp__s__t', { n: 1 })).warnings).toBeUndefined();
  expect(await runtime.call('mcp__s__t', { n: '1' })).toMatchObject({
    result: { structuredContent: { n: '1' } },
    warnings: [expect.stringContaining('"n" must be number')],
  });
});

test('calls past maxConcurrent wait in order, and past maxQueued they are refused', async () => {
  const first = gate();
  const { runtime, server } = await connected((server) => server.tool('t', () => first), {
    maxConcurrent: 1,
    maxQueued: 2,
  });
  const calls = [1, 2, 3].map((n) => runtime.call('mcp__s__t', { n }));
  expect((await runtime.call('mcp__s__t')).error).toMatchObject({ code: 'overloaded', delivery: 'not-sent' });
  await server.saw('tools/call');
  expect(server.seen('tools/call')).toHaveLength(1);
  first.open(text(''));
  await Promise.all(calls);
  expect(server.seen('tools/call').map(({ params }) => params.arguments.n)).toEqual([1, 2, 3]);
});

test('every transition and call is an event and a log line that names the server', async () => {
  const lines = [];
  const logger = pino({}, { write: (line) => lines.push(JSON.parse(line)) });
  const runtime = start({ mcpServers: { s: localServer().entry } }, { logger });
  const events = recordEvents(runtime);
  await runtime.call('mcp__s__echo', { text: 'private' }, { caller: 'agent-1' });
  await runtime.close();
  expect(events).toMatchObject([
    { type: 'transition', server: 's', from: 'stopped', to: 'connecting', at: expect.any(Number) },
    { type: 'transition', from: 'connecting', to: 'ready' },
    { type: 'call', server: 's', tool: 'echo', caller: 'agent-1', ok: true, decision: { action: 'allow' } },
    { type: 'transition', from: 'ready', to: 'stopped' },
  ]);
  expect(lines.map(({ server, event }) => `${server} ${event}`)).toEqual(events.map(({ type }) => `s ${type}`));
  expect(JSON.stringify([lines, events])).not.toContain('private');
});

test('a reply for a prompt or a resource that holds neither is malformed', async () => {
  const { runtime } = await connected((server) =>
    Object.assign(server.handlers, { 'prompts/get': () => ({}), 'resources/read': () => ({ contents: [null] }) }),
  );
  const outcomes = [await runtime.getPrompt('s', 'p'), await runtime.readResource('s', 'x://1')];
  expect(outcomes.map(({ error }) => error.code)).toEqual(['malformed-result', 'malformed-result']);
});

test("each call times out at its own moment, on a host's fake clock and after it", async () => {
  const { runtime } = await connected((server) => server.tool('hang', () => server.never()));
  await runtime.call('mcp__s__echo', { text: 'loads what a first call needs' });
  onTestFinished(() => void vi.useRealTimers());
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  const ended = [];
  const hang = (timeoutMs) => runtime.call('mcp__s__hang', {}, { timeoutMs }).then(() => ended.push(timeoutMs));
  void hang(3000);
  await vi.advanceTimersByTimeAsync(50);
  void hang(2000);
  const after = async (ms) => vi.advanceTimersByTimeAsync(ms).then(() => [...ended]);
  expect([await after(1995), await after(10), await after(940), await after(10)]).toEqual([
    [],
    [2000],
    [2000],
    [2000, 3000],
  ]);

  await runtime.call('mcp__s__echo', { text: 'leaves a fake timer behind' });
  vi.useRealTimers();
  expect((await runtime.call('mcp__s__hang', {}, { timeoutMs: 1000 })).error.code).toBe('timeout');
});

test('calls of unknown tools take no place from the built-ins', async () => {
  const ping = { name: 'ping', description: 'Answers.', inputSchema: { type: 'object' }, run: () => 'pong' };
  const runtime = start({ mcpServers: {}, defaults: { maxConcurrent: 1, maxQueued: 0 } }, { builtins: [ping] });
  const outcomes = await Promise.all(['mcp__gone__a', 'gone', 'ping'].map((name) => runtime.call(name)));
  expect(outcomes.map(({ error }) => error?.code)).toEqual(['unknown-tool', 'unknown-tool', undefined]);
});
