import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { start, until, untilState } from '../fixtures/harness.js';
import { serveAsking } from '../fixtures/remote/asking-server.js';
import { browse } from '../fixtures/remote/browser.js';
import { serveProtected } from '../fixtures/remote/protected-server.js';

const MODERN = '2026-07-28';

test('a server that refused good tokens for a while is ready again without a login', async () => {
  const site = await serveProtected(MODERN);
  const runtime = start({ mcpServers: { site: { url: site.url } } });
  await runtime.login('site', { open: browse });
  await untilState(runtime, 'site', 'ready');

  site.authority.accessTokens.get = () => undefined;
  await runtime.call('mcp__site__hello');
  await until(
    runtime,
    ({ servers: { site: status } }) =>
      site.authority.refreshes().length >= 3 &&
      status.state === 'authenticating' &&
      status.cause.message.includes('refuses the tokens'),
  );
  await sleep(3000);
  expect(runtime.snapshot().servers.site.state).toBe('authenticating');
  delete site.authority.accessTokens.get;

  await untilState(runtime, 'site', 'ready');
  expect(site.authority.authorizations).toHaveLength(1);
});

test('a headersHelper gets ten seconds', async () => {
  const { url } = await serveAsking(MODERN);
  const { servers } = await start({ mcpServers: { site: { url, headersHelper: 'sleep 60' } } }).settled();
  expect(servers.site.cause.message).toBe('The headersHelper command did not finish within 10 s.');
});
