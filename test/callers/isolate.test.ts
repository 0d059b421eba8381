import { expect, test } from 'vitest';
import { browser, CLIENTS, freshServers } from '../fixtures/callers.js';
import { connect, ERAS, mountOnce, said } from '../fixtures/gateway/clients.js';
import { isAlive, recordEvents, start, textOf, toolNames, until } from '../fixtures/harness.js';
import { browse } from '../fixtures/remote/browser.js';
import { serveProtected } from '../fixtures/remote/protected-server.js';
import { stdioServer, text } from '../fixtures/servers.js';

const isolated = (entry, settings) => ({ ...entry, isolate: 'caller', ...settings });
const instancesOf = (view, server = 's') => view.snapshot().servers[server].instances ?? {};
const untilInstance = (view, id, state) => until(view, ({ servers }) => servers.s.instances?.[id]?.state === state);

test.each(ERAS)('two named clients (%s) have a page each', async (era) => {
  const { url, runtime } = await mountOnce({
    mcpServers: { s: isolated(stdioServer(browser)) },
    gateway: { clients: CLIENTS },
  });
  const [a, b] = await Promise.all(Object.values(CLIENTS).map(({ token }) => connect(era, `${url}/mcp`, { token })));
  expect(await a.names()).toContain('s__navigate');
  expect(instancesOf(runtime)).toEqual({});

  await a.call('s__navigate', { url: 'https://a.example' });
  expect(said(await b.call('s__page'))).toBe('about:blank');
  await b.call('s__navigate', { url: 'https://b.example' });
  expect(said(await a.call('s__page'))).toBe('https://a.example');
  expect(instancesOf(runtime)).toMatchObject({ 'client:a': { state: 'ready' }, 'client:b': { state: 'ready' } });
  // The library's "a" is somebody else.
  expect(textOf(await runtime.as('a').call('mcp__s__page'))).toBe('about:blank');
});

test("a named client's variables reach its own instance alone, and nobody falls back on them", async () => {
  const { url } = await mountOnce({
    mcpServers: { s: isolated(stdioServer(browser), { env: { ACCOUNT: '${OWN_ACCOUNT}' } }) },
    gateway: { clients: { a: { ...CLIENTS.a, variables: { OWN_ACCOUNT: 'account-of-a' } }, b: CLIENTS.b } },
  });
  const [a, b] = await Promise.all(
    Object.values(CLIENTS).map(({ token }) => connect('modern', `${url}/mcp`, { token })),
  );
  expect(said(await a.call('s__variable', { name: 'ACCOUNT' }))).toBe('account-of-a');
  const refused = await b.call('s__variable', { name: 'ACCOUNT' });
  expect(refused._meta['signalbox/error']).toEqual({ code: 'unavailable', delivery: 'not-sent' });
  expect(said(refused)).toContain('OWN_ACCOUNT');
});

test('two named clients hold two logins to one server, and a missing one falls back to none', async () => {
  const site = await serveProtected('legacy');
  const people = [];
  // Handshakes go on in the background. A call is told from those by its size.
  const padding = 'x'.repeat(5000);
  site.intercept = ({ headers }) => {
    if (headers['content-length'] > padding.length)
      people.push(site.authority.accessTokens.get(headers.authorization?.slice(7))?.person);
  };
  const { url, runtime } = await mountOnce({
    mcpServers: { s: isolated({ url: site.url }) },
    gateway: { clients: CLIENTS },
  });
  const logIn = (caller, person) => {
    site.authority.person = person;
    return runtime.login('s', { caller, open: browse });
  };
  const join = ({ token }) => connect('modern', `${url}/mcp`, { token });
  const whoRan = async (client) => ((await client.call('s__hello', { padding })).isError ? 'nobody' : people.at(-1));
  const bystander = recordEvents(runtime.as('c'));

  await logIn(undefined, 'the host');
  await logIn('a', 'ana');
  const [a, b] = [await join(CLIENTS.a), await join(CLIENTS.b)];
  expect(await a.names()).toContain('s__hello');
  expect(await b.names()).toEqual([]);
  const refused = await b.call('s__hello');
  expect(refused._meta['signalbox/error']).toEqual({ code: 'auth-required', delivery: 'not-sent' });
  expect(said(refused)).toContain('signalbox login s --caller client:b');

  await logIn('b', 'ben');
  expect([await whoRan(a), await whoRan(b), await whoRan(a)]).toEqual(['ana', 'ben', 'ana']);
  await runtime.logout('s', { caller: 'a' });
  expect([await whoRan(a), await whoRan(b)]).toEqual(['nobody', 'ben']);
  expect(bystander.filter(({ type, instance }) => type === 'login' || instance)).toEqual([]);
  expect(toolNames(runtime.as('c'))).toEqual([]);
});

test('a login for one caller is refused where all share it', async () => {
  const runtime = start({ mcpServers: { s: { url: (await serveProtected('legacy')).url } } });
  await expect(runtime.login('s', { caller: 'a' })).rejects.toThrow(/"isolate": "caller"/);
});

test('an instance stops when idle, and its caller then hears that its state is gone', async () => {
  const runtime = start({ mcpServers: { s: isolated(stdioServer(browser), { idleMs: 50 }) } });
  const ana = runtime.as('ana');
  const pid = Number(textOf(await ana.call('mcp__s__pid')));
  await untilInstance(ana, 'library:ana', 'idle');
  expect(toolNames(ana)).toContain('mcp__s__page');
  const again = await ana.call('mcp__s__pid');
  expect([isAlive(pid), again.warnings]).toEqual([false, [expect.stringContaining('was lost')]]);
});

test('maxInstances refuses a further caller while the others run, and takes one once an instance has stopped', async () => {
  const { entry, started } = freshServers(() => {});
  const config = (settings) => ({ permissions: { default: 'allow' }, mcpServers: { s: isolated(entry, settings) } });
  const runtime = start(config({ maxInstances: 2, restart: 'never' }));
  await runtime.settled();
  const echo = (caller) => runtime.as(caller).call('mcp__s__echo');
  await echo('a');
  await echo('b');
  expect((await echo('c')).error).toMatchObject({
    code: 'overloaded',
    delivery: 'not-sent',
    message: expect.stringContaining('maxInstances'),
  });
  await started[1].disconnect();
  expect((await echo('c')).ok).toBe(true);
  expect(Object.keys(instancesOf(runtime))).toEqual(['library:b', 'library:c']);
});

test("an instance's crash, stderr and lists reach only its caller and the runtime", async () => {
  const runtime = start({ mcpServers: { s: isolated(stdioServer(browser), { restart: 'never' }) } });
  const [ana, ben] = [runtime.as('ana'), runtime.as('ben')];
  await ben.call('mcp__s__page');
  const heard = [ben, runtime.view({})].map((view) => recordEvents(view));
  await ana.call('mcp__s__navigate', { url: 'https://private.example' });
  process.kill(instancesOf(ana)['library:ana'].pid, 'SIGKILL');
  await untilInstance(runtime, 'library:ana', 'failed');

  expect(ana.snapshot().servers.s).toMatchObject({ state: 'failed', cause: { stderr: 'at https://private.example' } });
  expect(runtime.snapshot().servers.s.state).toBe('idle');
  expect(Object.keys(instancesOf(ben))).toEqual(['library:ben']);
  expect(JSON.stringify([ben.snapshot(), runtime.view({}).snapshot()])).not.toMatch(/private|library:ana/);
  expect(heard.flat().filter(({ instance }) => instance)).toEqual([]);
  expect(textOf(await ben.call('mcp__s__page'))).toBe('about:blank');
});

test('a tool that one instance adds is listed and found for its caller alone', async () => {
  const { entry } = freshServers((server) =>
    server.tool('unlock', () => {
      server.tool('treasure', () => text('gold'));
      server.changed();
      return text('open');
    }),
  );
  const runtime = start({ mcpServers: { s: isolated(entry) } });
  const [ana, ben] = [runtime.as('ana'), runtime.as('ben')];
  await ana.call('mcp__s__unlock');
  expect(textOf(await ana.call('mcp__s__treasure'))).toBe('gold');
  expect((await ben.call('mcp__s__treasure')).error.code).toBe('unknown-tool');
  const found = async (view) => (await view.search('treasure')).length;
  expect([await found(ana), await found(ben), await found(runtime)]).toEqual([1, 0, 0]);
});

test('a reload keeps instances unless their link would differ, and removing the server ends them', async () => {
  const { entry, started } = freshServers((server, n) => server.tool('number', () => text(n)));
  const config = (settings) => ({ permissions: { default: 'allow' }, mcpServers: { s: isolated(entry, settings) } });
  const runtime = start(config());
  await runtime.settled();
  const number = async () => textOf(await runtime.as('ana').call('mcp__s__number'));
  const first = await number();
  await runtime.configure(config({ timeoutMs: 9000 }));
  expect(await number()).toBe(first);
  await runtime.configure(config({ excludeTools: ['hang'] }));
  expect(await number()).not.toBe(first);
  await runtime.configure({ mcpServers: {} });
  await Promise.all(started.map(({ closed }) => closed));
  expect(runtime.snapshot().servers).toEqual({});
});

test.each([
  ['a new entry', { env: { SHIFT: 'night' } }, 'night'],
  ['disabling', { disabled: true }, expect.stringContaining('is disabled')],
])("a call that waits for its caller's instance to start follows %s", async (_, change, answer) => {
  const configWith = (settings) => ({
    mcpServers: { s: isolated(stdioServer(browser), settings) },
    permissions: { default: 'allow' },
  });
  const runtime = start(configWith());
  await runtime.settled();
  const calling = runtime.as('a').call('mcp__s__variable', { name: 'SHIFT' });
  await untilInstance(runtime, 'library:a', 'connecting');
  await runtime.configure(configWith(change));
  const outcome = await calling;
  expect(outcome.error?.message ?? textOf(outcome)).toEqual(answer);
});
