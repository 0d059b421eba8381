import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inspect } from 'node:util';
import { pino } from 'pino';
import { expect, test } from 'vitest';
import { nextEvent, recordEvents, start, untilState } from '../fixtures/harness.js';
import { ERAS, serveAsking } from '../fixtures/remote/asking-server.js';
import { browse } from '../fixtures/remote/browser.js';
import { listen, sendJson } from '../fixtures/remote/listen.js';
import { serveProtected } from '../fixtures/remote/protected-server.js';

const PLANTED = {
  env: 'planted-env-4471',
  argument: 'planted-argument-9034',
  header: 'planted-header-1188',
  bearer: 'planted-bearer-5620',
  helper: 'planted-helper-7302',
  query: 'planted/query+2915',
  path: 'planted-path-0123456789abcdef',
  password: 'planted-password-6843',
  client: 'planted-client-3357',
};

/** Quotes all that it was sent, as debugging pages do. */
const quoting = (status) =>
  listen(({ url, headers }, response) => {
    const { authorization, 'x-api-key': key } = headers;
    const login = authorization?.startsWith('Basic') ? atob(authorization.slice(6)) : '';
    response.writeHead(status).end(['quoted', authorization, key, login, url].join(' '));
  });

test.each(ERAS)('secrets are in no log, event, snapshot or error (%s)', async (era) => {
  const [broken, refusing, gone, chatty, site] = await Promise.all([
    quoting(500),
    quoting(401),
    quoting(200),
    serveAsking(era),
    serveProtected(era, { clients: { desk: { secret: PLANTED.client } } }),
  ]);
  gone.server.close();
  const withSecrets = ({ origin }) =>
    `${origin.replace('//', `//ada:${PLANTED.password}@`)}/${PLANTED.path}?key=${encodeURIComponent(PLANTED.query)}`;
  const headers = { 'X-Api-Key': PLANTED.header, Authorization: `Bearer ${PLANTED.bearer}` };
  const headersHelper = `echo '{"Authorization": "Bearer ${PLANTED.helper}"}'`;
  const mcpServers = {
    crashing: {
      command: process.execPath,
      args: ['-e', 'console.error("quoted", process.env.API_TOKEN, process.argv); process.exit(1)', '--'],
      env: { API_TOKEN: PLANTED.env },
    },
    missing: { command: 'no-such-command', args: ['--token', PLANTED.argument] },
    broken: { url: withSecrets(broken) },
    keyed: { url: broken.origin, headers },
    helped: { url: broken.origin, headersHelper },
    refusing: { url: withSecrets(refusing) },
    gone: { url: withSecrets(gone), headers },
    chatty: { url: chatty.url, headers },
    site: { url: site.url, oauth: { clientId: 'desk', clientSecret: PLANTED.client } },
  };
  mcpServers.crashing.args.push(`--token=${PLANTED.argument}`);

  const seen = { logs: [], snapshots: [], errors: [] };
  const logger = pino({ level: 'trace' }, { write: (line) => seen.logs.push(line) });
  const runtime = start({ mcpServers }, { logger });
  const events = recordEvents(runtime);
  runtime.registry$.subscribe((registry) => seen.snapshots.push(registry));
  async function fail(name, args?) {
    const outcome = await runtime.call(name, args);
    expect(outcome.ok, name).toBe(false);
    seen.errors.push(outcome);
  }

  await runtime.settled();
  for (const server of Object.keys(mcpServers)) await fail(`mcp__${server}__fail`, { message: PLANTED.bearer });
  const logged = nextEvent(runtime, ({ type }) => type === 'log');
  await runtime.call('mcp__chatty__log', { level: 'error', data: { quoted: [headers], [PLANTED.header]: 1 } });
  await logged;

  const { authority } = site;
  const quoteTokenRequests = (error) => (path, params, response) => {
    const description = `quoted ${params.code ?? params.refresh_token} ${PLANTED.client}`;
    return path === '/token' && (sendJson(response, 400, { error, error_description: description }) ?? true);
  };
  authority.intercept = quoteTokenRequests('invalid_request');
  seen.errors.push(await runtime.login('site', { open: browse }).catch((error) => error));
  authority.intercept = undefined;
  await runtime.login('site', { open: browse });
  await untilState(runtime, 'site', 'ready');
  await fail('mcp__site__fail', { message: `quoted ${JSON.stringify(authority.issued)}` });
  authority.accessTokens.clear();
  authority.intercept = quoteTokenRequests('invalid_grant');
  await fail('mcp__site__hello');
  await runtime.close();

  const tokens = authority.issued.flatMap((issued) => [issued.access_token, issued.refresh_token]);
  const codes = authority.tokenRequests.flatMap(({ code }) => code ?? []);
  const encoded = [encodeURIComponent(PLANTED.query), btoa(`ada:${PLANTED.password}`)];
  for (const [place, values] of Object.entries({ ...seen, events })) {
    const text = inspect(values, { depth: null, maxArrayLength: null, maxStringLength: null });
    expect(text, place).toMatch(/quoted.{0,40}\[redacted\]/);
    const leaks = [...Object.values(PLANTED), ...encoded, ...tokens, ...codes].filter((secret) =>
      text.includes(secret),
    );
    expect.soft(leaks, place).toEqual([]);
  }
  const stored = readdirSync(process.env.SIGNALBOX_STATE_DIR, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), 'utf8'));
  expect(stored.join()).toContain(tokens[0]);
  expect(stored.join()).not.toContain('planted');
});
