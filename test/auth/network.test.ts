import { writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { generate } from 'selfsigned';
import { Agent, fetch } from 'undici';
import { afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { fixture, runCli, start, tempDir } from '../fixtures/harness.js';
import { ERAS, serveAsking } from '../fixtures/remote/asking-server.js';
import { browse } from '../fixtures/remote/browser.js';
import { listen } from '../fixtures/remote/listen.js';
import { serveProtected } from '../fixtures/remote/protected-server.js';

let tls: { key: string; cert: string };
let caFile: string;
let browser: Agent;

beforeAll(async () => {
  const name = (value) => [{ name: 'commonName', value }];
  const keys = { keyType: 'ec', algorithm: 'sha256' };
  const ca = await generate(name('Test CA'), { ...keys, extensions: [{ name: 'basicConstraints', cA: true }] });
  const leaf = await generate(name('127.0.0.1'), {
    ...keys,
    ca: { key: ca.private, cert: ca.cert },
    extensions: [{ name: 'subjectAltName', altNames: [{ type: 7, ip: '127.0.0.1' }] }],
  });
  tls = { key: leaf.private, cert: leaf.cert };
  caFile = join(tempDir(), 'ca.pem');
  writeFileSync(caFile, ca.cert);
  browser = new Agent({ connect: { ca: ca.cert } });
  return () => browser.close();
});
afterEach(() => vi.unstubAllEnvs());

const open = (url) => browse(url, { fetch: (address, init) => fetch(address, { ...init, dispatcher: browser }) });

/** Tunnels to the given servers alone, and refuses the rest. `ports` holds what those servers see of each tunnel. */
async function serveProxy(origins) {
  const proxy = await listen((_request, response) => response.writeHead(403).end('The proxy says no.'));
  const ports = new Set();
  proxy.server.on('connect', ({ url }, socket) => {
    const origin = origins.map((text) => new URL(text)).find(({ host }) => host === url);
    socket.on('error', () => {});
    if (!origin) return socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
    const onward = connect(Number(origin.port), '127.0.0.1', () => {
      ports.add(onward.localPort);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      socket.pipe(onward).pipe(socket);
    });
    for (const end of [socket, onward]) {
      end.on('error', () => {});
      onTestFinished(() => void end.destroy());
    }
  });
  return { ...proxy, ports };
}

describe.each(ERAS)('in the %s era', (era) => {
  test('every request, OAuth included, goes through the proxy and trusts the private CA', async () => {
    const site = await serveProtected(era, { tls });
    const proxy = await serveProxy([site.origin, site.authority.issuer]);
    vi.stubEnv('HTTPS_PROXY', proxy.origin);
    const runtime = start({ mcpServers: { site: { url: site.url, caFile } } });

    await runtime.login('site', { open });
    expect((await runtime.call('mcp__site__hello')).ok).toBe(true);
    site.authority.accessTokens.clear();
    expect((await runtime.call('mcp__site__hello')).ok).toBe(true);
    await runtime.logout('site');

    const requests = [...site.requests, ...site.authority.requests].filter(({ url }) => !url.startsWith('/authorize'));
    expect(requests.map(({ url }) => url)).toEqual(expect.arrayContaining(['/mcp', '/about', '/token', '/revoke']));
    expect(requests.filter(({ port }) => !proxy.ports.has(port))).toEqual([]);
  });

  test('plain HTTP is forwarded, which more proxies allow than a tunnel, unless NO_PROXY names the host', async () => {
    const [site, proxy] = await Promise.all([serveAsking(era), serveProxy([])]);
    const call = () => start({ mcpServers: { site: { url: site.url } } }).call('mcp__site__hello');
    vi.stubEnv('HTTP_PROXY', 'http://ada:100%@127.0.0.1');
    expect((await call()).error.message).toMatch(/HTTP_PROXY is not a URL/);
    vi.stubEnv('HTTP_PROXY', new URL(proxy.origin).host);
    expect((await call()).error).toMatchObject({
      code: 'unavailable',
      message: expect.stringMatching(/The proxy says no/),
    });
    expect([proxy.requests[0].url, site.requests]).toEqual([site.url, []]);
    vi.stubEnv('NO_PROXY', '127.0.0.1');
    expect((await call()).ok).toBe(true);
  });
});

test.each([
  [undefined, /UNABLE_TO_VERIFY_LEAF_SIGNATURE.*caFile/s],
  ['/no/such/ca.pem', /caFile.*\/no\/such\/ca\.pem/s],
  [fixture('../../LICENSE'), /caFile.*no PEM certificate/s],
])('an unknown CA, with caFile %s, is named as the cause', async (file, message) => {
  const site = await serveAsking(ERAS[1], { tls });
  const { cause } = (await start({ mcpServers: { site: { url: site.url, caFile: file } } }).settled()).servers.site;
  expect(`${cause.message} ${cause.advice}`).toMatch(message);
});

test('NODE_EXTRA_CA_CERTS holds for OAuth too, and beside a caFile', async () => {
  const site = await serveProtected(ERAS[1], { tls, clients: { robot: { secret: 'robot-secret' } } });
  const folder = tempDir();
  writeFileSync(join(folder, 'other.pem'), (await generate(undefined, { keyType: 'ec' })).cert);
  const oauth = { grant: 'client_credentials', clientId: 'robot', clientSecret: 'robot-secret' };
  const mcpServers = {
    plain: { url: site.url, oauth },
    own: { url: site.url, oauth, caFile: join(folder, 'other.pem') },
  };
  writeFileSync(join(folder, 'config.json'), JSON.stringify({ mcpServers }));

  const args = ['status', '--json', '--config', join(folder, 'config.json')];
  expect(await runCli(args, { env: { NODE_EXTRA_CA_CERTS: caFile } })).toMatchObject({ code: 0 });
  expect(site.authority.issued).toHaveLength(2);
});
