// What one token can cost is bounded. bench/neighbour.js measures the time and the memory.
import { once } from 'node:events';
import { request } from 'node:http';
import { connect } from 'node:net';
import { PassThrough } from 'node:stream';
import { expect, onTestFinished, test } from 'vitest';
import { openPage } from '../fixtures/dashboard/page-client.js';
import {
  configFile,
  desk,
  launchGateway,
  mountOnce,
  said,
  send,
  TOKEN,
  TOKEN_ENV,
  wireClient,
} from '../fixtures/gateway/clients.js';
import { CLI, launch } from '../fixtures/harness.js';
import { gate, localServer, stdioServer, text } from '../fixtures/servers.js';

const OTHER = { token: 'other-token' };
const clients = { other: OTHER };
const builtin = (name, run) => ({ name, description: name, inputSchema: { type: 'object' }, run });
const echo = builtin('echo', () => text('echo'));
const times = (count, make) => Promise.all(Array.from({ length: count }, (_, index) => make(index)));

async function limited(limits, builtins = [echo], options = {}) {
  return `${(await mountOnce({ gateway: { limits, clients } }, options, { builtins })).url}/mcp`;
}

/** Sends the start of a body and no more. `refusal` is the status of an answer that comes all the same. */
function beginUpload(url, headers) {
  const upload = request(url, {
    method: 'POST',
    headers: { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json', ...headers },
  });
  upload.on('error', () => {}).write(`"${'x'.repeat(200_000)}`);
  onTestFinished(() => void upload.destroy());
  return { upload, refusal: new Promise((resolve) => upload.on('response', ({ statusCode }) => resolve(statusCode))) };
}

test('sessions do not keep their large initializes, only what they need of them', async () => {
  const env = { ...TOKEN_ENV, NODE_OPTIONS: '--max-old-space-size=128' };
  const { url } = await launchGateway({ mcpServers: { desk: desk('modern') } }, [], env);
  const capabilities = { elicitation: { form: {} }, experimental: { bulk: { text: 'x'.repeat(8_000_000) } } };
  const sessions = [];
  while (sessions.length < 18) sessions.push(await wireClient('legacy', `${url}/mcp`, { capabilities }));
  expect(JSON.parse(said(await sessions[0].call('desk__inspect'))).capabilities).toEqual({ elicitation: { form: {} } });
});

test.each([{ 'content-length': 30_000_000 }, {}])('unfinished uploads count as open requests (%o)', async (headers) => {
  const url = await limited({ maxOpenRequests: 2 });
  const uploads = Array.from({ length: 40 }, () => beginUpload(url, headers));
  const refusals = [];
  for (const { refusal } of uploads) void refusal.then((status) => refusals.push(status));
  await expect.poll(() => refusals, { timeout: 20_000 }).toEqual(Array(38).fill(429));
  const client = await wireClient('modern', url);
  expect((await client.post('tools/list')).status).toBe(429);
  expect((await client.post('tools/list', {}, OTHER)).status).toBe(200);
  for (const { upload } of uploads) upload.destroy();
  await expect.poll(async () => (await client.post('tools/list')).status).toBe(200);
});

/** A tool whose calls wait for `open`, and which notes how many ran at once. */
function waitingTool() {
  const [started, opened] = [gate(), gate()];
  const seen = { running: 0, most: 0 };
  const tool = builtin('wait', async () => {
    seen.most = Math.max(seen.most, ++seen.running);
    started.open();
    await opened;
    seen.running--;
    return text('done');
  });
  return { tool, seen, started, open: opened.open };
}

test('large calls wait for room, while small ones and those of other tokens pass', async () => {
  const { tool, seen, started, open } = waitingTool();
  const url = await limited({ maxHeldBytes: 100_000 }, [tool, echo]);
  const [client, other] = [await wireClient('modern', url), await wireClient('modern', url, OTHER)];
  const bulk = { text: 'x'.repeat(200_000) };
  const calls = times(5, () => client.call('wait', bulk));
  await started;
  expect([said(await client.call('echo')), said(await other.call('echo', bulk))]).toEqual(['echo', 'echo']);
  open();
  expect((await calls).map(said)).toEqual(Array(5).fill('done'));
  expect(seen.most).toBe(1);
});

test('a call counts until it ends, also when its client has hung up', async () => {
  const { tool, started, open } = waitingTool();
  const url = await limited({ maxHeldBytes: 40_000 }, [tool, echo]);
  const client = await wireClient('legacy', url);
  const headers = { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json', ...client.headers };
  const params = { name: 'wait', arguments: { text: 'x'.repeat(50_000) } };
  const sent = request(url, { method: 'POST', headers }).on('error', () => {});
  sent.end(JSON.stringify({ jsonrpc: '2.0', id: 2, method: 'tools/call', params }));
  await started;
  await new Promise((resolve) => sent.on('close', resolve).destroy());
  expect((await client.request('ping')).error.message).toContain('maxHeldBytes');
  open();
  await expect.poll(async () => (await client.post('ping')).status).toBe(200);
});

test('on streams, a request past the budget is refused by its id, and a cancellation still gets through', async () => {
  const { tool } = waitingTool();
  const { gateway } = await mountOnce({ gateway: { limits: { maxHeldBytes: 1000 } } }, {}, { builtins: [tool] });
  const [input, output] = [new PassThrough(), new PassThrough({ encoding: 'utf8' })];
  void gateway.serve(input, output);
  const write = (message) => input.write(`${JSON.stringify({ jsonrpc: '2.0', ...message })}\n`);
  async function ping() {
    const answered = once(output, 'data');
    write({ id: 2, method: 'ping' });
    return JSON.parse((await answered)[0]);
  }
  write({ id: 1, method: 'tools/call', params: { name: 'wait' } });
  expect(await ping()).toMatchObject({ id: 2, error: { message: expect.stringContaining('maxHeldBytes') } });
  write({ method: 'notifications/cancelled', params: { requestId: 1 } });
  await expect.poll(ping).toMatchObject({ result: {} });
});

test('a message of too many values is refused unparsed, also inside a string for call_tool', async () => {
  const client = await wireClient('modern', await limited({ maxValues: 1000 }, [echo], { defer: true }));
  const rows = (count) => ({ rows: Array(count).fill({}) });
  const call = (args) =>
    client.request('tools/call', { name: 'call_tool', arguments: { name: 'echo', arguments: args } });
  expect(said((await call(rows(900))).result)).toBe('echo');
  expect((await call(rows(1001))).error.message).toContain('maxValues');
  expect(said((await call(JSON.stringify(rows(1001)))).result)).toContain('maxValues');
  expect((await call({ ids: Array(250).fill(2 ** 60) })).error.message).toContain('maxValues');
  const text = '\n'.repeat(1001);
  expect(said((await call({ text })).result)).toBe('echo');
  expect((await call({ text, id: 2 ** 60 })).error.message).toContain('maxValues');
  expect(said((await call({ ...rows(900), share: 0.1 + 0.2, tiny: 1e-30 })).result)).toBe('echo');
});

test('the replies to a batch of a hundred listings are bounded, and each request has one', async () => {
  const wide = localServer((server) => {
    server.tools = Array.from({ length: 5000 }, (_, n) => ({
      name: `t${n}`,
      description: 'x'.repeat(600),
      inputSchema: { type: 'object' },
    }));
  });
  const url = `${(await mountOnce({ mcpServers: { wide: wide.entry } })).url}/mcp`;
  const { headers } = await wireClient('legacy', url);
  const body = Array.from({ length: 100 }, (_, id) => ({
    jsonrpc: '2.0',
    id,
    method: id < 99 ? 'tools/list' : 'ping',
  }));
  const answer = await send(url, { headers, body });
  const replies = (await answer.done).toSorted((a, b) => a.id - b.id);
  expect(Number(answer.headers['content-length'])).toBeLessThan(33 * 2 ** 20);
  expect(replies).toHaveLength(100);
  expect(replies[0].result.tools).toHaveLength(5000);
  expect(replies.slice(98)).toMatchObject([{ error: { data: { code: 'result-too-large' } } }, { result: {} }]);
});

async function withFewDescriptors(mcpServers) {
  const serve = [CLI, 'serve', '--http', '127.0.0.1:0', '--config', configFile({ mcpServers, gateway: { clients } })];
  const gateway = launch('sh', ['-c', 'ulimit -n 256 && exec "$@"', 'sh', process.execPath, ...serve], {
    env: TOKEN_ENV,
  });
  return (await gateway.waitFor(/listening on (\S+)\n/, 'stderr'))[1];
}

test('connections without a token leave descriptors for the process, and room for clients', async () => {
  const checked = stdioServer((server) =>
    server.tool('match', () => server.text('matched'), {
      inputSchema: { type: 'object', properties: { word: { type: 'string', pattern: '^a+$' } } },
    }),
  );
  const url = await withFewDescriptors({ checked });
  const stream = await (await wireClient('modern', `${url}/mcp`)).listen();
  await times(300, () => {
    const socket = connect(Number(new URL(url).port), '127.0.0.1').on('error', () => {});
    onTestFinished(() => void socket.destroy());
    return once(socket, 'connect');
  });
  const client = await wireClient('modern', `${url}/mcp`, OTHER);
  const { result } = await client.request(
    'tools/call',
    { name: 'checked__match', arguments: { word: 'aa' } },
    { agent: false },
  );
  expect([said(result), stream.response.closed]).toEqual(['matched', false]);
});

test("one token's streams cannot take all connections", async () => {
  const url = `${await withFewDescriptors({})}/mcp`;
  const [greedy, other] = [await wireClient('modern', url), await wireClient('modern', url, OTHER)];
  const streams = [];
  while (streams.length < 300) streams.push(await greedy.listen());
  onTestFinished(() => streams.forEach(({ hangUp }) => void hangUp()));
  expect((await streams.at(-1).done).error.message).toContain('share of the connections');
  expect((await times(10, () => other.listen())).map(({ status }) => status)).toEqual(Array(10).fill(200));
  expect(streams.filter(({ status, response }) => status === 200 && response.closed)).toEqual([]);
});

test("one token's waiting approvals leave room at the dashboard for another's", async () => {
  const { url } = await mountOnce({
    permissions: { default: 'ask' },
    gateway: { clients },
    mcpServers: { desk: desk('legacy') },
  });
  const page = await openPage(url);
  const [greedy, other] = [await wireClient('modern', `${url}/mcp`), await wireClient('modern', `${url}/mcp`, OTHER)];
  const waiting = Array.from({ length: 51 }, () => greedy.call('desk__count').catch(() => {}));
  expect(said(await Promise.race(waiting))).toContain('already wait');
  void other.call('desk__count').catch(() => {});
  expect(
    await page.until(({ approvals }) => approvals?.some(({ caller }) => caller === 'other') && approvals),
  ).toHaveLength(51);
});

test("a token's watches are bounded over all of its sessions", async () => {
  const url = `${(await mountOnce({ gateway: { clients }, mcpServers: { desk: desk('legacy') } })).url}/mcp`;
  const resourceSubscriptions = Array.from({ length: 1000 }, (_, n) => `desk://legacy/${String(n).padEnd(8000, 'x')}`);
  async function watched(client) {
    const { messages, response, hangUp } = await client.listen({ resourceSubscriptions });
    while (messages.length === 0) await once(response, 'data');
    return { count: messages[0].params.notifications.resourceSubscriptions.length, hangUp };
  }
  const [greedy, other] = [await wireClient('modern', url), await wireClient('modern', url, OTHER)];
  const streams = [await watched(greedy), await watched(greedy), await watched(greedy), await watched(other)];
  expect(streams.map(({ count }) => count)).toEqual([1000, expect.any(Number), 0, 1000]);
  streams[0].hangUp();
  await expect.poll(async () => (await watched(greedy)).count, { timeout: 20_000 }).toBeGreaterThan(900);
});
