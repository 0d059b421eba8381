import { expect, test, vi } from 'vitest';
import { nextEvent, recordEvents, start, textOf, toolNames, until, untilState } from '../fixtures/harness.js';
import { sendJson } from '../fixtures/remote/listen.js';
import { event, gate, httpServer, openStream, text } from '../fixtures/servers.js';

async function connected(setUp, settings = {}) {
  const site = await httpServer(setUp);
  const runtime = start({ mcpServers: { s: { url: site.url, ...settings } } });
  await runtime.settled();
  return { site, server: site.server, runtime };
}

const onCall = (answer) => (request, response, message) =>
  message?.method === 'tools/call' && answer(response, message, request) !== 'pass';

test.each([
  [404, ''],
  [400, '{"jsonrpc":"2.0","error":{"code":-32000,"message":"Bad Request: No valid session ID provided"},"id":null}'],
])('a forgotten session (%i) gets one new handshake, and each refused call runs once', async (status, body) => {
  const { site, server, runtime } = await connected();
  site.intercept = ({ headers: { 'mcp-session-id': id } }, response) =>
    id && !site.sessions.has(id) && response.writeHead(status).end(body);
  for (let round = 1; round <= 4; round++) {
    site.sessions.clear();
    const outcomes = await Promise.all(['a', 'b', 'c'].map((text) => runtime.call('mcp__s__echo', { text })));
    expect(outcomes.map(textOf)).toEqual(['a', 'b', 'c']);
    expect(outcomes.filter(({ warnings }) => warnings)).toHaveLength(1);
    expect(['initialize', 'tools/list', 'tools/call'].map((method) => server.seen(method).length)).toEqual([
      round + 1,
      round + 1,
      3 * round,
    ]);
  }
});

test('a call is resent only once', async () => {
  const { site, runtime } = await connected();
  site.intercept = onCall((response) => response.writeHead(404).end());
  expect((await runtime.call('mcp__s__echo')).error).toMatchObject({ code: 'unavailable', delivery: 'not-sent' });
  expect(site.requests.filter(({ message }) => message?.method === 'tools/call')).toHaveLength(2);
});

test('a call that was sent keeps its link when the session expires', async () => {
  const finish = gate();
  const { site, server, runtime } = await connected((server) => server.tool('slow', () => finish));
  const slow = runtime.call('mcp__s__slow');
  await server.saw('tools/call');
  site.sessions.clear();
  expect((await runtime.call('mcp__s__echo')).ok).toBe(true);
  finish.open(text('late'));
  expect(textOf(await slow)).toBe('late');
});

test('a dropped SSE stream is a lost session', async () => {
  const site = await httpServer();
  const runtime = start({ mcpServers: { s: { type: 'sse', url: site.sseUrl } } });
  const cut = runtime.call('mcp__s__hang');
  await site.server.saw('tools/call');
  site.dropStreams();
  expect((await cut).error).toMatchObject({ code: 'connection-lost', delivery: 'unknown' });
  await site.server.saw('initialize', 2);
  expect((await runtime.call('mcp__s__echo')).ok).toBe(true);
});

test.each([
  ['ends', (response) => response.end()],
  ['breaks', (response) => response.write(': ok\n\n', () => response.destroy())],
])('a response stream that %s without the answer fails the call at once', async (_how, cut) => {
  const { site, runtime } = await connected(undefined, { timeoutMs: 600_000 });
  site.intercept = onCall((response) => {
    openStream(response);
    cut(response);
  });
  expect((await runtime.call('mcp__s__echo')).error).toMatchObject({ code: 'connection-lost', delivery: 'unknown' });
});

test('a socket that is reset after the request was written means that it may have run', async () => {
  const { site, runtime } = await connected();
  site.intercept = onCall((response) => response.destroy());
  expect((await runtime.call('mcp__s__echo')).error).toMatchObject({ code: 'connection-lost', delivery: 'unknown' });
  expect(site.requests.filter(({ message }) => message?.method === 'tools/call')).toHaveLength(1);
});

test('a response stream that gave an event id is resumed', async () => {
  const { site, runtime } = await connected();
  let id;
  site.intercept = (request, response, message) => {
    const isResuming = request.headers['last-event-id'] === 'e1';
    if (message?.method !== 'tools/call' && !isResuming) return false;
    id ??= message.id;
    openStream(response);
    return response.end(
      isResuming ? event({ jsonrpc: '2.0', id, result: text('resumed') }, 'e2') : 'id: e1\ndata: \n\n',
    );
  };
  expect(textOf(await runtime.call('mcp__s__echo'))).toBe('resumed');
});

test.each([400, 404, 405, 406])(
  'a server that refuses the GET stream with %i is used by POST alone',
  async (status) => {
    const { site, runtime } = await connected((_server, site) => {
      site.intercept = ({ method }, response) => method === 'GET' && response.writeHead(status).end();
    });
    expect(await runtime.call('mcp__s__echo')).toEqual({ ok: true, result: text('{}') });
    expect(site.requests.filter(({ method }) => method === 'GET')).toHaveLength(1);
  },
);

test('a GET stream that keeps closing is reopened, and a change in the gap is not missed', async () => {
  const { site, server, runtime } = await connected();
  for (const name of ['one', 'two', 'three']) {
    site.dropStreams();
    server.tool(name);
    await until(runtime, () => toolNames(runtime).includes(`mcp__s__${name}`));
  }
  expect(server.seen('initialize')).toHaveLength(1);
});

test('a refused connection is unavailable and not sent, and the server is found again when it returns', async () => {
  const { site, runtime } = await connected();
  await site.stop();
  await untilState(runtime, 's', 'failed');
  const { error } = await runtime.call('mcp__s__echo');
  expect(error).toMatchObject({
    code: 'unavailable',
    delivery: 'not-sent',
    message: expect.stringContaining('ECONNREFUSED'),
  });
  await site.resume();
  await untilState(runtime, 's', 'ready');
  expect((await runtime.call('mcp__s__echo')).ok).toBe(true);
});

test.each([
  [429, 'text/plain', 'overloaded', 'not-sent'],
  [502, 'text/html', 'http-error', 'unknown'],
  [200, 'text/html', 'http-error', 'unknown'],
  [413, 'text/plain', 'unavailable', 'not-sent'],
])('HTTP %i as %s gives %s, with the start of the body', async (status, type, code, delivery) => {
  const { site, runtime } = await connected();
  site.intercept = onCall((response) =>
    response.writeHead(status, { 'content-type': type }).write(`<h1>Sorry</h1>${'.'.repeat(1e5)}`),
  );
  const { error } = await runtime.call('mcp__s__echo');
  expect(error).toMatchObject({ code, delivery, message: expect.stringContaining(`HTTP ${status}: <h1>Sorry</h1>`) });
  expect(error.message.length).toBeLessThan(600);
});

test('Retry-After is honoured, and no call brings the attempt forward', async () => {
  const { site, runtime } = await connected((_server, site) => {
    site.intercept = (_request, response) => response.writeHead(503, { 'retry-after': '120' }).end();
  });
  const { since, retryAt, cause } = runtime.snapshot().servers.s;
  expect(cause.httpStatus).toBe(503);
  expect(retryAt - since).toBeGreaterThan(119_000);
  expect((await runtime.call('mcp__s__echo')).error.code).toBe('unavailable');
  expect(site.requests).toHaveLength(1);
});

test('a 401 that nothing can answer leads through authenticating to failed', async () => {
  const site = await httpServer((_server, site) => {
    site.intercept = (_request, response) => response.writeHead(401).end();
  });
  const runtime = start({ mcpServers: { s: { url: site.url, headers: { Authorization: 'Bearer wrong-token' } } } });
  const transitions = recordEvents(runtime, 'transition');
  expect((await runtime.call('mcp__s__echo')).error).toMatchObject({ code: 'auth-required', delivery: 'not-sent' });
  expect(transitions.slice(0, 3).map(({ to }) => to)).toEqual(['connecting', 'authenticating', 'failed']);
  expect(runtime.snapshot().servers.s.cause).toMatchObject({ kind: 'auth', httpStatus: 401 });
});

test('a half-open connection is found by a probe', async () => {
  const { site, runtime } = await connected(undefined, { healthIntervalMs: 50, healthTimeoutMs: 300 });
  site.intercept = () => true;
  expect((await nextEvent(runtime, ({ to }) => to === 'failed')).reason).toContain('answered no probe');
  site.intercept = () => false;
  await untilState(runtime, 's', 'ready');
});

test.each(['json', 'stream', 'sse'])('a reply over the limit fails its own call only, as %s', async (form) => {
  const site = await httpServer((server) => server.tool('big', () => text('x'.repeat(1e6))));
  site.answersInJson = form === 'json';
  const runtime = start({ mcpServers: { s: { url: form === 'sse' ? site.sseUrl : site.url, maxMessageBytes: 1e5 } } });
  expect((await runtime.call('mcp__s__big')).error).toMatchObject({ code: 'result-too-large', delivery: 'answered' });
  expect(await runtime.call('mcp__s__echo')).toEqual({ ok: true, result: text('{}') });
});

test('a call that is given up is cancelled at the server, and its stream is closed', async () => {
  const { site, server, runtime } = await connected();
  let stream;
  site.intercept = onCall((response) => {
    stream = response;
    return 'pass';
  });
  const caller = new AbortController();
  const outcome = runtime.call('mcp__s__hang', {}, { signal: caller.signal });
  const { id } = await server.saw('tools/call');
  caller.abort();
  expect((await outcome).error).toMatchObject({ code: 'cancelled', delivery: 'unknown' });
  expect((await server.saw('notifications/cancelled')).params.requestId).toBe(id);
  await vi.waitFor(() => expect(stream.closed).toBe(true), 10_000);
});

test('a list that is advertised and then not found is empty, and so are no tools', async () => {
  const { runtime } = await connected((server) => {
    server.capabilities = { resources: {} };
    delete server.handlers['tools/list'];
  });
  expect(runtime.snapshot()).toMatchObject({ tools: [], resources: [], servers: { s: { state: 'ready' } } });
  expect(runtime.snapshot().servers.s.stale).toBeUndefined();
});

test.each(['json', 'stream', 'sse'])(
  'a reply with null, missing or extra members is understood, as %s',
  async (form) => {
    const site = await httpServer();
    const runtime = start({ mcpServers: { s: { url: form === 'sse' ? site.sseUrl : site.url } } });
    site.intercept = onCall((response, { id, params }) => {
      const reply = { id, ...params.arguments };
      if (form === 'json') return sendJson(response, 200, reply);
      if (form === 'sse') return response.writeHead(202).end(() => site.server.write(reply));
      openStream(response);
      response.end(event(reply));
    });
    const result = text('plain');
    for (const reply of [
      { result },
      { jsonrpc: '2.0', result, error: null, method: null, params: null },
      { jsonrpc: '2.0', result: { ...result, _meta: null }, took: 3 },
    ]) {
      expect(await runtime.call('mcp__s__echo', reply)).toEqual({ ok: true, result });
    }
    const { error } = await runtime.call('mcp__s__echo', { jsonrpc: '2.0', result: null, error: 'Jammed.' });
    expect(error).toMatchObject({ code: 'server-error', rpc: { message: 'Jammed.' } });
  },
);

test.each([
  [{ jsonrpc: '2.0', id: null, error: { code: -32603, message: 'Jammed.' } }, 'server-error'],
  [{ jsonrpc: '2.0', error: { code: -32603, message: 'Jammed.' } }, 'server-error'],
  [{ jsonrpc: '2.0', id: 999, result: {} }, 'malformed-result'],
  [[], 'malformed-result'],
])('the body %j ends its call at once', async (body, code) => {
  const { site, runtime } = await connected(undefined, { timeoutMs: 600_000 });
  site.intercept = onCall((response) => sendJson(response, 200, body));
  expect((await runtime.call('mcp__s__echo')).error).toMatchObject({ code, delivery: 'answered' });
});

test.each([
  [400, { code: -32602, message: 'Unsupported protocol version: FTP 1.' }],
  [404, { code: -32002, message: 'No such file.' }],
  [400, { code: -32602, message: 'That session_name is taken.' }],
])("a call's own error under the status %i is no forgotten session, and is not resent", async (status, rpc) => {
  const { site, runtime } = await connected();
  site.intercept = onCall((response, { id }) => sendJson(response, status, { jsonrpc: '2.0', id, error: rpc }));
  expect((await runtime.call('mcp__s__echo')).error).toMatchObject({ code: 'server-error', rpc });
  expect(site.requests.filter(({ message }) => message?.method === 'tools/call')).toHaveLength(1);
});

test("a notification over the limit on a call's stream does not cost the call its reply", async () => {
  const { site, runtime } = await connected(undefined, { maxMessageBytes: 1e5 });
  const log = { jsonrpc: '2.0', method: 'notifications/message', params: { level: 'info', data: 'x'.repeat(1e6) } };
  site.intercept = onCall((response, { id }) => {
    openStream(response);
    response.end(event(log) + event({ jsonrpc: '2.0', id, result: text('small') }));
  });
  expect(textOf(await runtime.call('mcp__s__echo'))).toBe('small');
});

test('a server that is redeployed in the other era is greeted anew, and the refused call runs once', async () => {
  const { site, server, runtime } = await connected();
  const modern = '2026-07-28';
  server.handlers['server/discover'] = () => ({ supportedVersions: [modern], capabilities: { tools: {} } });
  const refuse = (response, error) => !sendJson(response, 400, { jsonrpc: '2.0', id: null, error });
  const isModern = ({ headers }) => headers['mcp-protocol-version'] === modern;

  site.intercept = (request, response, message) =>
    isModern(request)
      ? server.handle(message, (reply) => sendJson(response, 200, reply)).then(() => true)
      : refuse(response, { code: -32022, message: 'Too old.' });
  expect((await runtime.call('mcp__s__echo')).ok).toBe(true);
  expect(runtime.snapshot().servers.s.protocolVersion).toBe(modern);

  site.intercept = (request, response) =>
    isModern(request) && refuse(response, { code: -32000, message: 'Bad Request: Server not initialized' });
  expect((await runtime.call('mcp__s__echo')).ok).toBe(true);
  expect(runtime.snapshot().servers.s.protocolVersion).toBe('2025-11-25');
  expect(server.seen('tools/call')).toHaveLength(2);
});
