import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { start, textOf } from '../fixtures/harness.js';
import { httpServer, text } from '../fixtures/servers.js';

// Undici gives up on headers, and on a body, after 300 s of silence.
const QUIET_MS = 310_000;

test('a server that is quiet for over five minutes keeps its calls and its streams', async () => {
  const quiet = (server) => server.tool('quiet', () => sleep(QUIET_MS, text('at last')));
  const [json, stream, sse] = [await httpServer(quiet), await httpServer(quiet), await httpServer(quiet)];
  json.answersInJson = true;
  const runtime = start({
    mcpServers: { json: { url: json.url }, stream: { url: stream.url }, sse: { type: 'sse', url: sse.sseUrl } },
    defaults: { timeoutMs: 2 * QUIET_MS, healthIntervalMs: 2 * QUIET_MS },
  });
  const outcomes = await Promise.all(['json', 'stream', 'sse'].map((server) => runtime.call(`mcp__${server}__quiet`)));
  expect(outcomes.map(textOf)).toEqual(['at last', 'at last', 'at last']);
  expect(stream.requests.filter(({ method }) => method === 'GET')).toHaveLength(1);
});
