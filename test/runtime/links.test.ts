import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { start, tempDir, textOf, toolNames, until } from '../fixtures/harness.js';
import { sdk1Server, serveOverHttp } from '../fixtures/servers/sdk-servers.js';
import { httpServer, sdkServer } from '../fixtures/servers.js';

async function expectFullService(entry, status) {
  const runtime = start({ mcpServers: { s: entry } });
  const registry = await runtime.settled();
  expect(registry.servers.s).toMatchObject({ instructions: 'Add with care.', info: { name: 'fixture' }, ...status });
  expect(toolNames(runtime)).toEqual(['mcp__s__add', 'mcp__s__grow']);
  expect(registry.prompts).toMatchObject([{ server: 's', definition: { name: 'greet' } }]);
  expect(registry.resources).toMatchObject([{ server: 's', definition: { uri: 'note://one' } }]);

  expect(await runtime.call('mcp__s__add', { a: 1, b: 2 })).toEqual({
    ok: true,
    result: { content: [{ type: 'text', text: '3' }] },
  });
  expect((await runtime.getPrompt('s', 'greet')).result.messages[0].content.text).toBe('Hello');
  expect((await runtime.readResource('s', 'note://one')).result.contents[0].text).toBe('A note');

  await runtime.call('mcp__s__grow');
  await until(runtime, ({ tools }) => tools.length === 3);
  expect(textOf(await runtime.call('mcp__s__grown'))).toBe('grown');
}

test.each([
  ['1.x', '2025-11-25'],
  ['dual', '2025-11-25'],
  ['2026', '2026-07-28'],
])('a %s server lists, calls and changes over stdio, with one spawn', async (kind, protocolVersion) => {
  const spawns = join(tempDir(), 'spawns');
  await expectFullService(sdkServer(kind, spawns), { transport: 'stdio', protocolVersion });
  expect(readFileSync(spawns, 'utf8')).toBe('x');
});

test.each([
  ['1.x', 'http', 'http', '2025-11-25'],
  ['dual', 'http', 'http', '2026-07-28'],
  ['2026', undefined, 'http', '2026-07-28'],
  ['1.x-sse', 'sse', 'sse', '2025-11-25'],
  ['1.x-sse', undefined, 'sse', '2025-11-25'],
])('a %s server with the type %s lists, calls and changes', async (kind, type, transport, protocolVersion) => {
  const { url, stop } = await serveOverHttp(kind);
  onTestFinished(stop);
  await expectFullService({ type, url }, { transport, protocolVersion });
});

test('a 1.x server lists, calls and changes in-process', async () => {
  await expectFullService({ type: 'sdk', instance: await sdk1Server() }, { transport: 'sdk' });
});

test('an in-process server can be connected again', async () => {
  const runtime = start({ mcpServers: { s: { type: 'sdk', instance: await sdk1Server() } } });
  await runtime.settled();
  runtime.reconnect('s');
  expect(textOf(await runtime.call('mcp__s__add', { a: 2, b: 2 }))).toBe('4');
});

test('the era that worked is tried first the next time, and a config can pin one', async () => {
  const [remembered, pinned] = [await httpServer(), await httpServer()];
  const runtime = start({ mcpServers: { a: { url: remembered.url }, b: { url: pinned.url, protocol: 'legacy' } } });
  await runtime.settled();
  runtime.reconnect('a');
  await runtime.call('mcp__a__echo');
  const discoveries = (site) => site.requests.filter(({ message }) => message?.method === 'server/discover').length;
  expect([discoveries(remembered), discoveries(pinned)]).toEqual([1, 0]);
});

test('configured headers go with every request, and closing ends the session', async () => {
  const site = await httpServer();
  const runtime = start({ mcpServers: { s: { url: site.url, headers: { 'X-Team': 'blue' } } } });
  await runtime.call('mcp__s__echo');
  await runtime.close();
  expect(new Set(site.requests.map(({ method }) => method))).toEqual(new Set(['POST', 'GET', 'DELETE']));
  expect(new Set(site.requests.map(({ headers }) => headers['x-team']))).toEqual(new Set(['blue']));
  expect(site.sessions.size).toBe(0);
});
