import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import {
  ADMIN_TOKEN,
  connect,
  desks,
  ERAS,
  mount,
  mountOnce,
  said,
  send,
  TOKEN,
  wireClient,
} from '../fixtures/gateway/clients.js';
import { nextEvent, tempDir } from '../fixtures/harness.js';

const MCP_ROUTES = ['POST /mcp', 'GET /mcp', 'DELETE /mcp', 'POST /mcp/legacy', 'POST /mcp/missing'];
const ADMIN_ROUTES = ['GET /api/status', 'GET /api/events', 'GET /api/tools', 'POST /api/call'];
const INITIALIZE = { jsonrpc: '2.0', id: 1, method: 'initialize', params: { protocolVersion: '2025-06-18' } };

const auditFile = join(tempDir(), 'audit.jsonl');
const gateway = await mount(
  {
    mcpServers: desks(),
    maxResultTokens: 500,
    audit: { file: auditFile },
    gateway: {
      allowedHosts: ['mcp.example.com'],
      allowedOrigins: ['https://app.example.com'],
      clients: {
        reader: { token: 'reader-token', allow: ['mcp__legacy__echo'] },
        writer: { token: 'writer-token', deny: ['mcp__modern__*'] },
      },
    },
  },
  { cutResults: true },
);
afterAll(() => gateway.close());

async function statusOf(route, options, url = gateway.url) {
  const [method, path] = route.split(' ');
  const { status, hangUp } = await send(url + path, {
    method,
    body: method === 'POST' ? INITIALIZE : undefined,
    ...options,
  });
  hangUp();
  return status;
}

describe.each([
  ...MCP_ROUTES.map((route) => ({ route, token: TOKEN, others: [ADMIN_TOKEN] })),
  ...ADMIN_ROUTES.map((route) => ({ route, token: ADMIN_TOKEN, others: [TOKEN, 'reader-token'] })),
])('$route', ({ route, token, others }) => {
  test('refuses a missing or wrong token, and takes the right one', async () => {
    for (const wrong of [null, 'wrong', `${token}x`, ...others])
      expect(await statusOf(route, { token: wrong })).toBe(401);
    expect([401, 403]).not.toContain(await statusOf(route, { token }));
  });

  test('refuses a foreign Host or Origin', async () => {
    for (const headers of [
      { host: 'foreign.example' },
      { host: 'localhost.foreign.example' },
      { host: 'foreign.example@localhost' },
      { origin: 'https://foreign.example' },
      { origin: 'null' },
      { origin: 'http://localhost:1' },
      { host: 'foreign.example', origin: 'http://foreign.example' },
    ]) {
      expect(await statusOf(route, { token, headers }), JSON.stringify(headers)).toBe(403);
    }
  });
});

test('its own origin and the configured hosts and origins are let in', async () => {
  for (const headers of [
    { origin: gateway.url },
    { host: 'MCP.example.com:443' },
    { origin: 'https://app.example.com' },
  ]) {
    expect(await statusOf('POST /mcp', { headers })).toBe(200);
  }
  const headers = { origin: 'https://app.example.com', 'access-control-request-headers': 'authorization' };
  expect(await send(`${gateway.url}/mcp`, { method: 'OPTIONS', token: null, headers })).toMatchObject({
    status: 204,
    headers: { 'access-control-allow-origin': headers.origin, 'access-control-allow-headers': 'authorization' },
  });
});

test('the probes need no token', async () => {
  for (const route of ['GET /healthz', 'GET /readyz']) {
    expect(await statusOf(route, { token: null, headers: { host: 'pod.example' } })).toBe(200);
  }
});

test("a token cannot use another's session, nor a session at another endpoint", async () => {
  const owner = await wireClient('legacy', `${gateway.url}/mcp`, { token: 'writer-token' });
  const { headers } = owner;
  for (const token of [TOKEN, 'reader-token']) {
    expect((await owner.post('ping', {}, { token })).status).toBe(404);
    for (const route of ['GET /mcp', 'DELETE /mcp']) expect(await statusOf(route, { token, headers })).toBe(404);
  }
  expect((await owner.post('ping', {}, { to: `${gateway.url}/mcp/legacy` })).status).toBe(404);
  expect((await owner.request('ping')).result).toEqual({});
  expect(await statusOf('DELETE /mcp', { token: 'writer-token', headers })).toBe(200);
  expect((await owner.post('ping')).status).toBe(404);
});

describe.each(ERAS)('a named %s client', (era) => {
  test('reaches nothing outside its view, by any spelling or route', async () => {
    const { client, call, names } = await connect(era, `${gateway.url}/mcp`, { token: 'reader-token' });
    expect(await names()).toEqual(['read_result', 'legacy__echo']);
    for (const name of ['legacy__count', 'mcp__legacy__count', 'modern__count']) {
      expect((await call(name))._meta['signalbox/error'].delivery).toBe('not-sent');
    }
    const single = await connect(era, `${gateway.url}/mcp/legacy`, { token: 'reader-token' });
    expect((await single.call('count')).isError).toBe(true);
    expect(await statusOf('POST /mcp/modern', { token: 'reader-token' })).toBe(404);
    expect(client.getInstructions()).not.toContain('modern');
    await expect(client.getPrompt({ name: 'modern__greet' })).rejects.toThrow();
    for (const uri of ['modern://notice', 'signalbox://modern/desk://hours']) {
      await expect(client.readResource({ uri })).rejects.toThrow();
    }
  });

  test("reads on in its own cut result, and not in another's", async () => {
    const [writer, reader, unnamed] = await Promise.all(
      ['writer-token', 'reader-token', TOKEN].map((token) => wireClient(era, `${gateway.url}/mcp`, { token })),
    );
    const start = said(await writer.call('legacy__long', { size: 3000 }));
    const args = JSON.parse(start.match(/\{"handle".*\}/)[0]);
    expect(start.slice(0, args.offset) + said(await writer.call('read_result', args))).toBe('0123456789'.repeat(300));
    for (const other of [reader, unnamed]) expect(said(await other.call('read_result', args))).toContain('No result');
  });
});

test('the audit log names the client', async () => {
  const client = await wireClient('modern', `${gateway.url}/mcp`, { token: 'writer-token' });
  await client.call('legacy__cancelled');
  const line = () =>
    readFileSync(auditFile, 'utf8')
      .split('\n')
      .find((text) => text.includes('cancelled'));
  await expect.poll(line).toContain('"caller":"writer"');
  expect(readFileSync(auditFile, 'utf8')).not.toContain('writer-token');
});

test('a reload shuts out a removed client, and leaves the others their sessions', async () => {
  const clients = { stays: { token: 'stays-token' }, goes: { token: 'goes-token' } };
  const { url, runtime } = await mountOnce({ gateway: { clients } });
  const stays = await wireClient('legacy', `${url}/mcp`, { token: 'stays-token' });
  const goes = await wireClient('legacy', `${url}/mcp`, { token: 'goes-token' });
  const stream = await goes.listen();
  const warned = nextEvent(runtime, ({ message }) => message?.includes('"twin" is shut out'));
  await runtime.configure({ gateway: { clients: { stays: clients.stays, twin: { token: ADMIN_TOKEN } } } });
  expect((await goes.post('ping')).status).toBe(401);
  expect((await stays.post('ping')).status).toBe(200);
  expect(await statusOf('POST /mcp', { token: ADMIN_TOKEN }, url)).toBe(401);
  await Promise.all([stream.done, warned]);
});

test('tokens that are not given are generated once, for their owner alone', async () => {
  const unset = { token: undefined, adminToken: undefined };
  const gateways = await Promise.all([mountOnce({}, unset), mountOnce({}, unset)]);
  for (const [name, route] of [
    ['token', 'POST /mcp'],
    ['admin-token', 'GET /api/status'],
  ]) {
    const file = join(process.env.SIGNALBOX_STATE_DIR, name);
    if (process.platform !== 'win32') expect(statSync(file).mode & 0o777).toBe(0o600);
    const token = readFileSync(file, 'utf8').trim();
    for (const { url } of gateways) expect(await statusOf(route, { token }, url)).toBe(200);
  }
});

test('without auth, /mcp alone is open, and still not to a foreign page', async () => {
  const { url } = await mountOnce({}, { auth: false });
  expect(await statusOf('POST /mcp', { token: null }, url)).toBe(200);
  expect(await statusOf('POST /mcp', { token: null, headers: { origin: 'https://foreign.example' } }, url)).toBe(403);
  for (const route of ADMIN_ROUTES) expect(await statusOf(route, { token: null }, url)).toBe(401);
});
