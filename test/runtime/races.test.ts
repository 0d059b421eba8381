import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { start } from '../fixtures/harness.js';
import { stdioServer } from '../fixtures/servers.js';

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
