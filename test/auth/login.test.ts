import { describe, expect, test } from 'vitest';
import { nextEvent, recordEvents, start, textOf, untilState } from '../fixtures/harness.js';
import { ERAS, serveAsking } from '../fixtures/remote/asking-server.js';
import { serveAuthorization } from '../fixtures/remote/authorization-server.js';
import { browse, redirectOf } from '../fixtures/remote/browser.js';
import { listen, sendJson } from '../fixtures/remote/listen.js';
import { serveProtected } from '../fixtures/remote/protected-server.js';

const MODERN = '2026-07-28';
const connect = (site, oauth?) => start({ mcpServers: { site: { url: site.url, oauth } } });
const hello = (runtime) => runtime.call('mcp__site__hello');

/** Logs in by hand, with `change` applied to the address that the browser ended at. */
function logInByPasting(runtime, change = (_query) => {}) {
  const logins = recordEvents(runtime, 'login');
  return runtime.login('site', {
    async readRedirect() {
      const redirect = await redirectOf(logins.at(-1).url);
      change(redirect.searchParams);
      return redirect.href;
    },
  });
}

describe.each(ERAS)('a login (%s)', (era) => {
  test('is waited for without holding up other servers, and then the server is ready', async () => {
    const [site, open] = await Promise.all([serveProtected(era), serveAsking(era)]);
    const runtime = start({ mcpServers: { site: { url: site.url }, open: { url: open.url } } });
    const logins = recordEvents(runtime, 'login');

    expect((await runtime.settled()).servers).toMatchObject({
      site: { state: 'authenticating', cause: { kind: 'auth' } },
      open: { state: 'ready' },
    });
    expect((await hello(runtime)).error).toMatchObject({
      code: 'auth-required',
      delivery: 'not-sent',
      message: expect.stringContaining('signalbox login site'),
    });
    expect(logins).toEqual([]);

    await runtime.login('site', { open: browse });
    expect(textOf(await hello(runtime))).toBe('"hello"');
    expect(logins).toMatchObject([{ server: 'site', url: expect.stringContaining(site.authority.issuer) }]);
    expect(site.authority.authorizations).toMatchObject([
      { resource: site.url, scope: 'read', code_challenge_method: 'S256' },
    ]);
  });

  test('asks for the old scopes and the missing one after insufficient_scope, in whichever runtime', async () => {
    const site = await serveProtected(era);
    const agent = connect(site);
    await agent.login('site', { open: browse });
    await untilState(agent, 'site', 'ready');

    site.needs = 'write';
    expect((await hello(agent)).error).toMatchObject({
      code: 'auth-required',
      delivery: 'not-sent',
      message: expect.stringMatching(/more scopes.*signalbox login site/),
    });
    site.needs = 'read';
    expect((await hello(agent)).ok).toBe(true);
    await connect(site).login('site', { open: browse });
    site.needs = 'write';

    expect((await hello(agent)).ok).toBe(true);
    expect(site.authority.authorizations.map(({ scope }) => scope)).toEqual(['read', 'read write']);
  });

  test('that lacks a scope for connecting leaves the server waiting for a wider one', async () => {
    const site = await serveProtected(era);
    await connect(site).login('site', { open: browse });
    site.needs = 'write';
    const runtime = connect(site);
    expect((await runtime.settled()).servers.site).toMatchObject({
      state: 'authenticating',
      cause: { message: expect.stringContaining('more scopes') },
    });
    await runtime.login('site', { open: browse });
    expect((await hello(runtime)).ok).toBe(true);
  });

  test('is revoked and forgotten by logout', async () => {
    const site = await serveProtected(era, { openId: true });
    const runtime = connect(site);
    await runtime.login('site', { open: browse });
    await untilState(runtime, 'site', 'ready');

    await runtime.logout('site');
    expect([site.authority.refreshTokens.size, site.authority.accessTokens.size]).toEqual([0, 0]);
    expect((await hello(runtime)).error.code).toBe('auth-required');
    expect((await connect(site).settled()).servers.site.state).toBe('authenticating');
  });

  test('belongs to one entry, so two entries for one URL are two accounts', async () => {
    const site = await serveProtected(era);
    const runtime = start({ mcpServers: { work: { url: site.url }, home: { url: site.url } } });
    async function personAt(server) {
      const header = JSON.parse(textOf(await runtime.call(`mcp__${server}__header`, { name: 'authorization' })));
      return site.authority.accessTokens.get(header.slice('Bearer '.length)).person;
    }

    await runtime.login('work', { open: browse });
    expect((await runtime.call('mcp__home__hello')).error.code).toBe('auth-required');
    site.authority.person = 'brunel';
    await runtime.login('home', { open: browse });
    expect([await personAt('work'), await personAt('home')]).toEqual(['ada', 'brunel']);
  });

  test('follows neither a changed URL nor a redirect to another origin', async () => {
    const [site, other] = await Promise.all([serveProtected(era), serveAsking(era)]);
    const runtime = connect(site);
    await runtime.login('site', { open: browse });
    await untilState(runtime, 'site', 'ready');

    site.intercept = (_request, response) => response.writeHead(307, { location: other.url }).end();
    expect((await hello(runtime)).ok).toBe(false);
    await runtime.configure({ mcpServers: { site: { url: other.url } }, permissions: { default: 'allow' } });
    expect((await hello(runtime)).ok).toBe(true);
    expect(other.requests.filter(({ headers }) => headers.authorization)).toEqual([]);
  });
});

describe('the client', () => {
  test('may be registered beforehand, with a secret and a fixed port', async () => {
    const spare = await listen(() => {});
    const callbackPort = spare.server.address().port;
    const site = await serveProtected(MODERN, { clients: { desk: { secret: 'a+b/c%:=' } } });
    const runtime = connect(site, { clientId: 'desk', clientSecret: 'a+b/c%:=', callbackPort, scopes: 'read more' });
    await expect(logInByPasting(runtime)).rejects.toThrow(/cannot listen.*EADDRINUSE/);

    spare.server.close();
    await logInByPasting(runtime);
    expect((await hello(runtime)).ok).toBe(true);
    expect(site.authority.authorizations).toMatchObject([
      { client_id: 'desk', scope: 'read more', redirect_uri: `http://localhost:${callbackPort}/callback` },
    ]);
    expect((await connect(site, { clientId: 'another' }).settled()).servers.site.state).toBe('authenticating');

    site.needs = 'write';
    expect((await hello(runtime)).error).toMatchObject({
      code: 'auth-required',
      message: expect.stringMatching(/"write".*oauth\.scopes/),
    });
  });

  test('is named by its metadata document only where that is supported', async () => {
    const site = await serveProtected(MODERN);
    const clientMetadataUrl = 'https://127.0.0.1/client.json';
    const runtime = connect(site, { clientMetadataUrl });
    await logInByPasting(runtime);
    site.authority.metadata.client_id_metadata_document_supported = true;
    await logInByPasting(runtime);
    expect(site.authority.authorizations.map((query) => query.client_id === clientMetadataUrl)).toEqual([false, true]);
  });

  test('takes neither its tokens nor its secret to a new issuer', async () => {
    const site = await serveProtected(MODERN, { clients: { desk: { secret: 'desk-secret' } } });
    const runtime = connect(site, { clientId: 'desk', clientSecret: 'desk-secret' });
    await logInByPasting(runtime);
    await untilState(runtime, 'site', 'ready');

    site.authority = await serveAuthorization();
    expect((await hello(runtime)).error.code).toBe('auth-required');
    await expect(logInByPasting(runtime)).rejects.toThrow(/set oauth\.issuer/);
    expect(site.authority.tokenRequests).toEqual([]);
  });
});

describe('a login is refused before any code is exchanged', () => {
  const metadata = (change) => (site) => Object.assign(site.authority.metadata, change);
  test.each([
    ['metadata of another issuer', metadata({ issuer: 'https://127.0.0.1' }), /Issuer mismatch/],
    ['no PKCE', metadata({ code_challenge_methods_supported: undefined }), /PKCE/],
    ['a login page that is no web page', metadata({ authorization_endpoint: 'file:///page' }), /needs https/],
    ['no way to register', metadata({ registration_endpoint: undefined }), /set oauth\.clientId/],
    [
      'a page in place of a registration',
      ({ authority }) =>
        Object.assign(authority, { intercept: (path, _, response) => path === '/register' && response.end('<html>') }),
      /did not register a client/,
    ],
    ['metadata of another resource', (site) => Object.assign(site, { resource: site.authority.issuer }), /another res/],
  ])('for %s', async (_name, spoil, message) => {
    const site = await serveProtected(MODERN);
    spoil(site);
    await expect(connect(site).login('site', { open: browse })).rejects.toThrow(message);
    expect(site.authority.authorizations).toEqual([]);
  });

  test.each([
    ['another state', (query) => query.set('state', 'other'), /not the answer to this login/],
    ['no answer, as in the address of the login page', (query) => query.delete('code'), /not the answer to this login/],
    ['another issuer', (query) => query.set('iss', 'https://127.0.0.1'), /Issuer mismatch/],
    ['no issuer', (query) => query.delete('iss'), /Issuer mismatch/],
    ['an error', (query) => query.delete('code') ?? query.set('error', 'access_denied'), /refused: access_denied/],
  ])('for a redirect with %s', async (_name, change, message) => {
    const site = await serveProtected(MODERN);
    await expect(logInByPasting(connect(site), change)).rejects.toThrow(message);
    expect(site.authority.tokenRequests).toEqual([]);
  });

  test('for an issuer that is not the configured one', async () => {
    const [site, own] = await Promise.all([serveProtected(MODERN), serveAuthorization()]);
    await expect(logInByPasting(connect(site, { issuer: own.issuer }))).rejects.toThrow(/but oauth\.issuer is/);
  });
});

test('a stray request to the callback leaves the login waiting, and an abort ends it', async () => {
  const runtime = connect(await serveProtected(MODERN));
  const abort = new AbortController();
  const login = runtime.login('site', { signal: abort.signal });
  const { url } = await nextEvent(runtime, (event) => event.type === 'login');
  const callback = new URL(url).searchParams.get('redirect_uri');

  expect((await fetch(`${callback}?code=1&state=guess`)).status).toBe(400);
  abort.abort(new Error('Never mind.'));
  await expect(login).rejects.toThrow('Never mind.');
  await expect(fetch(callback)).rejects.toThrow();
});

test.each(['/.well-known/oauth-authorization-server', '/register', '/token'])(
  'an abort ends a login that waits for %s',
  async (silent) => {
    const site = await serveProtected(MODERN);
    const runtime = connect(site);
    await runtime.settled();
    const abort = new AbortController();
    site.authority.intercept = (path) => path === silent && !abort.abort(new Error('Never mind.'));
    await expect(runtime.login('site', { open: browse, signal: abort.signal })).rejects.toThrow(/^Never mind\.$/);
  },
);

test("a null in an authorization server's answer counts as left out", async () => {
  const site = await serveProtected(MODERN);
  const { authority } = site;
  Object.assign(authority.metadata, { revocation_endpoint: null, scopes_supported: null });
  authority.accessTokens.set('lasting', { expiresAt: Infinity, resource: site.url, scope: 'read' });
  const answers = {
    '/register': { client_id: 'new', client_secret: null, redirect_uris: [] },
    '/token': { access_token: 'lasting', token_type: 'Bearer', refresh_token: null, scope: null },
  };
  authority.intercept = (path, _params, response) => answers[path] && !sendJson(response, 200, answers[path]);
  const runtime = connect(site);
  await runtime.login('site', { open: browse });
  expect((await hello(runtime)).ok).toBe(true);
});

test('logout forgets a login that cannot be revoked, and says so', async () => {
  const site = await serveProtected(MODERN);
  const runtime = connect(site);
  await logInByPasting(runtime);
  const warnings = recordEvents(runtime, 'warning');
  site.authority.intercept = (path, _params, response) => path === '/revoke' && response.writeHead(503).end();

  await runtime.logout('site');
  expect(warnings).toMatchObject([{ message: expect.stringMatching(/not revoked.*503/) }]);
  expect((await hello(runtime)).error.code).toBe('auth-required');
});

test.each([
  [{}, /offers no OAuth/],
  [{ Authorization: 'Bearer stale-key' }, /refused the Authorization header from the config \(HTTP 401: Key expired/],
])('a 401 that no login can help fails the server, with headers %j', async (headers, message) => {
  const { origin } = await listen((_request, response) => response.writeHead(401).end('Key expired'));
  const runtime = start({ mcpServers: { site: { url: `${origin}/mcp`, headers } } });
  expect((await runtime.settled()).servers.site).toMatchObject({
    state: 'failed',
    cause: { kind: 'auth', message: expect.stringMatching(message) },
  });
});
