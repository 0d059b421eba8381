import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { start, textOf, until, untilState } from '../fixtures/harness.js';
import { gate, localServer, stdioServer } from '../fixtures/servers.js';

test('a removed server that prints a farewell stays removed', async () => {
  const runtime = start({
    mcpServers: { s: stdioServer(() => void process.stdin.on('end', () => console.log('Bye'))) },
  });
  await runtime.settled();
  await runtime.configure({});
  // Stray output is reported after a quarter of a second.
  await sleep(400);
  expect(runtime.snapshot().servers).toEqual({});
});

test('an unknown name that is called during a refresh leaves later changes heard', async () => {
  const server = localServer();
  const runtime = start({ mcpServers: { s: server.entry } });
  await runtime.settled();
  const listed = gate();
  server.handlers['tools/list'] = () => listed.then(() => ({ tools: server.tools }));
  server.changed();
  await untilState(runtime, 's', 'refreshing');
  textOf(await runtime.call('mcp__s__echo'));
  const unknown = runtime.call('mcp__s__nothing');
  listed.open();
  expect((await unknown).error.code).toBe('unknown-tool');

  server.tool('late');
  server.changed();
  await until(runtime, ({ tools }) => tools.some(({ name }) => name === 'mcp__s__late'));
});
