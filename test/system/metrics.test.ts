import { expect, test } from 'vitest';
import { get, unruly } from '../fixtures/dashboard/page-client.js';
import { launchGateway, TOKEN_ENV, wireClient } from '../fixtures/gateway/clients.js';
import { launch } from '../fixtures/harness.js';
import { programPath } from './programs.js';

test("promtool accepts a busy gateway's metrics, whatever its servers are named", async () => {
  const mcpServers = { desk: unruly(), 'a "quoted\\ \n name': { command: 'no-such-command' } };
  const { url } = await launchGateway({ mcpServers }, [], { ...TOKEN_ENV, SIGNALBOX_METRICS_TOKEN: 'scraper' });
  const client = await wireClient('modern', `${url}/mcp`);
  for (const name of ['desk__erase', 'desk__crash', 'nothing']) await client.call(name, {});

  const text = await (await get(`${url}/metrics`, 'scraper')).text();
  expect(text).toContain('signalbox_calls_total{server="desk",outcome="connection-lost",delivery="unknown"} 1');
  const promtool = launch(programPath('promtool'), ['check', 'metrics']);
  promtool.child.stdin.end(text);
  expect(await promtool.ended).toMatchObject({ code: 0, stdout: '', stderr: '' });
});
