import { once } from 'node:events';
import { request } from 'node:http';
import { setImmediate } from 'node:timers/promises';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { expect, onTestFinished, test } from 'vitest';
import { ADMIN_TOKEN, configFile, mountOnce, TOKEN, wireClient } from '../fixtures/gateway/clients.js';
import { launchCli } from '../fixtures/harness.js';
import { gate, stdioServer } from '../fixtures/servers.js';

const MIB = 1024 * 1024;
const builtin = (name, run) => ({ name, description: name, inputSchema: { type: 'object' }, run });

/** A request whose answer is left unread. `isWhole` then reads it, and tells whether it was cut. */
async function unread(url, token, body?, headers?) {
  const sent = request(url, {
    method: body ? 'POST' : 'GET',
    headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json', ...headers },
  }).end(JSON.stringify(body));
  const [response] = await once(sent, 'response');
  onTestFinished(() => void sent.destroy());
  const closed = new Promise((resolve) => response.on('close', resolve));
  return { isWhole: () => response.resume() && closed.then(() => response.complete) };
}

test('a stream that is not read is cut, and its session goes on', async () => {
  const server = new McpServer({ name: 'news', version: '1.0.0' });
  server.registerResource('news', 'news://all', {}, () => ({ contents: [] }));
  const { url } = await mountOnce({ mcpServers: { news: { type: 'sdk', instance: server } } });
  const client = await wireClient('legacy', `${url}/mcp`);
  const stream = await unread(`${url}/mcp`, TOKEN, undefined, client.headers);
  await client.request('resources/subscribe', { uri: 'news://all' });
  for (let sent = 0; sent < 40; sent++)
    await server.server.sendResourceUpdated({ uri: `news://all/${'x'.repeat(MIB)}` });
  expect(await stream.isWhole()).toBe(false);
  expect((await client.request('ping')).result).toEqual({});
});

test("past a token's bound on unread results, the oldest is cut and the newest kept", async () => {
  const result = { content: [{ type: 'text', text: 'x'.repeat(50 * MIB) }] };
  const { url } = await mountOnce({}, { stateless: true }, { builtins: [builtin('big', () => result)] });
  const call = { jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name: 'big' } };
  const answers = [];
  while (answers.length < 6) answers.push(await unread(`${url}/mcp`, TOKEN, call));
  expect([await answers[0].isWhole(), await answers[5].isWhole()]).toEqual([false, true]);
});

test('an admin stream that is not read is cut, which cancels its call', async () => {
  const cancelled = gate();
  const flood = builtin('flood', async (_args, { progress, signal }) => {
    for (let step = 1; step <= 100 && !signal.aborted; step++) {
      progress({ progress: step, message: 'x'.repeat(MIB) });
      await setImmediate();
    }
    cancelled.open(signal.aborted);
    return { content: [] };
  });
  const { url } = await mountOnce({}, {}, { builtins: [flood] });
  const stream = await unread(`${url}/api/call`, ADMIN_TOKEN, { name: 'flood' });
  expect([await cancelled, await stream.isWhole()]).toEqual([true, false]);
});

test('on stdio, a client that leaves too much unread is taken for gone, and the gateway exits', async () => {
  const wordy = stdioServer((server) => server.tool('wordy', () => {}, { description: 'x'.repeat(1_000_000) }));
  const file = configFile({ mcpServers: { wordy } });
  const { child, waitFor } = launchCli(['serve', '--config', file]);
  child.stdout.pause();
  await waitFor(/-> ready/, 'stderr');
  // In one piece, since the gateway reads no further once it is behind.
  child.stdin.write(
    Array.from({ length: 300 }, (_, id) => `{"jsonrpc":"2.0","id":${id},"method":"tools/list"}\n`).join(''),
  );
  expect(await once(child, 'exit')).toEqual([0, null]);
  await waitFor(/does not read/, 'stderr');
});
