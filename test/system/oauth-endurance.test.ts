import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { fixture, launch, launchCli, runCli, tempDir } from '../fixtures/harness.js';
import { ERAS } from '../fixtures/remote/asking-server.js';
import { redirectOf } from '../fixtures/remote/browser.js';
import { serveProtected } from '../fixtures/remote/protected-server.js';
import { programPath } from './programs.js';

const LIFE_SECONDS = 2;
const EXPIRIES = 20;

test.each(ERAS)('one login keeps five processes calling through 20 expiries and a 503 (%s)', async (era) => {
  const provider = launch(programPath('node22'), [fixture('../system/oidc-provider.js'), `${LIFE_SECONDS}`]);
  const [, issuer] = await provider.waitFor(/"issuer":"(.+?)"/);
  const events = (name) =>
    provider.output.stdout.split('\n').flatMap((line) => (line.includes(`"event":"${name}"`) ? JSON.parse(line) : []));
  const expiries = new Map();
  async function get(token) {
    const right = token && (await (await fetch(`${issuer}/test/token?value=${token}`)).json());
    if (right) expiries.set(token, right.expiresAt);
    return right;
  }
  const expired = () => [...expiries.values()].filter((time) => time < Date.now()).length;
  const site = await serveProtected(era, { authority: { issuer, accessTokens: { get } } });
  const config = join(tempDir(), 'config.json');
  writeFileSync(config, JSON.stringify({ mcpServers: { site: { url: site.url } }, permissions: { default: 'allow' } }));

  // They start first, because on a busy machine that can take longer than a refresh token lives.
  const script = fixture('remote/steady-caller.js');
  const callers = Array.from({ length: 5 }, () => launch(process.execPath, [script, config]));
  await Promise.all(callers.map((caller) => caller.waitFor(/started/)));

  const login = launchCli(['login', 'site', '--no-browser', '--config', config]);
  const [url] = await login.waitFor(/http\S+(?=\n)/);
  login.child.stdin.end(`${await redirectOf(url)}\n`);
  expect(await login.ended).toMatchObject({ code: 0 });

  await Promise.all(callers.map((caller) => caller.waitFor(/calling/)));
  const before = expiries.size;
  await expect.poll(expired, { timeout: 60_000 }).toBeGreaterThanOrEqual(before + EXPIRIES / 2);
  await fetch(`${issuer}/test/fail-once`);
  await expect.poll(expired, { timeout: 60_000 }).toBeGreaterThanOrEqual(before + EXPIRIES);
  for (const { child } of callers) child.stdin.end();

  for (const { code, stdout } of await Promise.all(callers.map((caller) => caller.ended))) {
    const { calls, failures } = JSON.parse(stdout.trim().split('\n').at(-1));
    expect({ code, failures }).toEqual({ code: 0, failures: [] });
    expect(calls).toBeGreaterThan(EXPIRIES);
  }
  const spent = events('refresh_token').map((event) => event.refreshToken);
  expect(spent.length).toBeGreaterThanOrEqual(EXPIRIES);
  expect(spent.length).toBeLessThan(2 * (before + EXPIRIES));
  expect(new Set(spent).size).toBe(spent.length);
  expect(events('authorization_code')).toHaveLength(1);
  expect(events('outage')).toHaveLength(1);
  expect([...events('error'), ...events('revoked')]).toEqual([]);

  const { code, stderr } = await runCli(['logout', 'site', '--config', config]);
  expect({ code, stderr }).toEqual({ code: 0, stderr: 'Logged out of "site".\n' });
  await provider.waitFor(/"event":"revoked"/);
});
