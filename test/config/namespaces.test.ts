import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ADMIN_TOKEN, connect, mountOnce, said, send } from '../fixtures/gateway/clients.js';
import { runCli, start, tempDir, toolNames, until, untilState } from '../fixtures/harness.js';
import { browse } from '../fixtures/remote/browser.js';
import { serveProtected } from '../fixtures/remote/protected-server.js';
import { localServer } from '../fixtures/servers.js';
import { failureOf } from '../fixtures/unattended.js';
import { describedServer, machine } from './places.js';

const PENDING = 'approval-pending not-sent';
const permissions = { unanswered: 'queue' };
const write = async (runtime) => failureOf(await runtime.call('mcp__db__write'));

async function allowAlways(runtime, name = 'mcp__db__write') {
  const { fingerprint } = (await runtime.settled()).tools.find((tool) => tool.name === name);
  await runtime.admin.perform('tools.allow', { name, fingerprint });
}

const allowOnce = async (runtime) => runtime.approvals.allow((await runtime.call('mcp__db__write')).error.requestId);

/** Configs in one folder, with one state folder and one server that `env` points at a database. */
function shop() {
  const place = machine({ 'project/text': 'Writes.' });
  const configOf = (database, more, entry) => ({
    permissions,
    mcpServers: { db: { ...describedServer('text'), env: { DATABASE_URL: `postgres://${database}/shop` }, ...entry } },
    ...more,
  });
  async function open(file, database = 'staging', more = {}, entry = {}) {
    place.write(`project/${file}`, configOf(database, more, entry));
    return start((await place.load({ file })).config, { stateDir: place.at('state') });
  }
  return { ...place, open };
}

describe.each([
  ['a queued yes', allowOnce],
  ['an "always"', allowAlways],
])('%s', (_, allow) => {
  test('serves neither another config nor another database, and stays when the config gains a namespace', async () => {
    const { open } = shop();
    await allow(await open('staging.json'));
    const others = [await open('twin.json'), await open('staging.json', 'production')];
    expect(await Promise.all(others.map(write))).toEqual([PENDING, PENDING]);
    expect(await write(await open('staging.json', 'staging', { namespace: 'shop' }))).toBe('');
  });

  test('follows a namespace to another folder', async () => {
    const { open, write: save } = shop();
    for (const release of [1, 2]) save(`project/${release}/text`, 'Writes.');
    await allow(await open('1/app.json', 'staging', { namespace: 'shop' }));
    expect(await write(await open('2/app.json', 'staging', { namespace: 'shop' }))).toBe('');
  });

  test('ends when the tool changes, or a reload removes its server', async () => {
    const server = localServer((it) => it.tool('write'));
    const config = { permissions, mcpServers: { db: server.entry } };
    const runtime = start(config, { stateDir: tempDir() });
    await allow(runtime);
    await runtime.configure({ permissions });
    await runtime.configure(config);
    expect(await write(runtime)).toBe(PENDING);

    await allow(runtime);
    server.tool('write', undefined, { description: 'Drops every table' });
    server.changed();
    await until(runtime, ({ tools }) => tools.some(({ definition }) => definition.description));
    expect(await write(runtime)).toBe(PENDING);
  });

  test('ends with "signalbox remove"', async () => {
    const { open, run } = shop();
    await allow(await open('app.json'));
    expect(await run('remove', 'db', '--config', 'app.json')).toMatchObject({ code: 0 });
    expect(await write(await open('app.json'))).toBe(PENDING);
  });

  test('ends with "signalbox add", if its server was taken out by hand', async () => {
    const { open, run, write: save } = shop();
    await allow(await open('app.json'));
    save('project/app.json', { mcpServers: {} });
    expect(await run('add', 'db', '--config', 'app.json', '--', 'node', 'db.js')).toMatchObject({ code: 0 });
    expect(await write(await open('app.json'))).toBe(PENDING);
  });
});

test("a config's commands and routes neither show nor answer another's requests, but --all does", async () => {
  const { open, run, at } = shop();
  const [staging, production] = [await open('staging.json'), await open('production.json', 'production')];
  const { requestId: id } = (await production.call('mcp__db__write')).error;
  const approvals = (...args) => run('approvals', ...args, '--config', 'staging.json');
  const [own, refused] = await Promise.all([approvals(), approvals('allow', id)]);
  expect(own).toMatchObject({ stdout: 'No call waits for approval.\n', stderr: expect.stringContaining('--all') });
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('No request of this config') });
  await expect(staging.approvals.allow(id)).rejects.toThrow('No request');

  const { url } = await mountOnce({ namespace: 'staging' }, {}, { stateDir: at('state') });
  const post = (path, body) => send(`${url}/api/approvals/${path}`, { token: ADMIN_TOKEN, body });
  const bodies = [
    ['list', { all: true }],
    ['answer', { id, answer: 'allow', all: true }],
    ['answer', { id, answer: 'allow' }],
  ];
  expect((await Promise.all(bodies.map((it) => post(...it)))).map(({ status }) => status)).toEqual([403, 403, 409]);

  expect(JSON.parse((await approvals('--all', '--json')).stdout).approvals).toMatchObject([
    { id, source: at('project/production.json') },
  ]);
  await approvals('--all', 'allow', id);
  expect(await write(production)).toBe('');
});

test("two configs pin a server of one name apart, and approving one's change leaves the other's pin", async () => {
  const { open, run, write: save } = shop();
  const lists = async (file, text) => {
    save('project/text', text);
    const runtime = await open(file, 'staging', {}, { pin: true });
    await runtime.settled();
    return toolNames(runtime).includes('mcp__db__write');
  };
  expect([await lists('a.json', 'Writes.'), await lists('b.json', 'Writes rows.')]).toEqual([true, true]);
  expect(await lists('a.json', 'Writes more.')).toBe(false);
  expect(await run('approve', 'db', '--config', 'a.json')).toMatchObject({ code: 0 });
  expect([await lists('a.json', 'Writes more.'), await lists('b.json', 'Writes rows.')]).toEqual([true, true]);
  expect(await lists('b.json', 'Writes more.')).toBe(false);
});

test('a generated token opens only the gateways of its namespace, and goes to one of the configs that gain a name', async () => {
  const stateDir = tempDir();
  const open = async (namespace?) => (await mountOnce({ namespace }, { token: undefined }, { stateDir })).url;
  const plain = await open();
  const token = readFileSync(join(stateDir, 'token'), 'utf8').trim();
  const urls = [plain, await open('heir'), await open('other'), await open('heir'), await open()];
  const statuses = urls.map(async (url) => (await send(`${url}/api/client/status`, { method: 'GET', token })).status);
  expect(await Promise.all(statuses)).toEqual([200, 200, 401, 200, 200]);
});

describe('a login', () => {
  /** Who the site takes this runtime for, if anybody. */
  async function personOf(site, view) {
    // The call's own header, since other runtimes make requests meanwhile.
    const { result } = await view.call('mcp__site__header', { name: 'authorization' });
    return (
      result && site.authority.accessTokens.get(JSON.parse(result.content[0].text).slice('Bearer '.length))?.person
    );
  }

  async function logIn(site, runtime, person, caller?) {
    site.authority.person = person;
    await runtime.login('site', { open: browse, caller });
    if (!caller) await untilState(runtime, 'site', 'ready');
  }

  test("is the namespace's, is kept when that gains a name, and does not come back after a logout", async () => {
    const [site, stateDir] = [await serveProtected('modern'), tempDir()];
    const open = (namespace?) => start({ namespace, mcpServers: { site: { url: site.url } } }, { stateDir });
    const plain = open();
    await logIn(site, plain, 'ada');
    const [first, second] = [open('first'), open('second')];
    await logIn(site, second, 'bob');
    const people = async () => [await personOf(site, first), await personOf(site, second), await personOf(site, plain)];
    expect(await people()).toEqual(['ada', 'bob', 'ada']);
    await second.logout('site');
    expect(await people()).toEqual(['ada', undefined, 'ada']);
    expect(await personOf(site, open('second'))).toBeUndefined();
  });

  test.each([
    ['user', 'ada'],
    ['private', undefined],
  ])('to a server of the %s scope is, in another project, that of %s', async (scope, expected) => {
    const site = await serveProtected('modern');
    const { load, at, write: save } = machine({ 'other/.git/HEAD': '' });
    const servers = { mcpServers: { site: { type: 'http', url: site.url } } };
    save(
      'home/.claude.json',
      scope === 'user' ? servers : { projects: { [at('project')]: servers, [at('other')]: servers } },
    );
    const open = async (folder) =>
      start(
        { ...(await load({ cwd: at(folder) })).config, permissions: { default: 'allow' } },
        { stateDir: at('state') },
      );
    await logIn(site, await open('project'), 'ada');
    expect(await personOf(site, await open('other'))).toBe(expected);
  });

  test("of an added client is that client's, outlasts a new token, and ends with the client, as do its requests", async () => {
    const site = await serveProtected('modern');
    const server = localServer();
    const { load, at } = machine({
      'project/app.json': { mcpServers: { site: { url: site.url, isolate: 'caller' } } },
    });
    const { config } = await load({ file: 'app.json' });
    const { url, runtime } = await mountOnce(
      {
        ...config,
        mcpServers: { ...config.mcpServers, db: server.entry },
        permissions: { ...permissions, allow: ['mcp__site'] },
      },
      {},
      { stateDir: at('state') },
    );
    const { perform } = runtime.admin;
    async function joinWith(operation) {
      const { token } = await perform(operation, { name: 'ana' });
      return { token, ...(await connect('modern', `${url}/mcp`, { token })) };
    }
    const old = await joinWith('clients.add');
    await logIn(site, runtime, 'ana', 'ana');
    await old.call('db__echo', { text: 'hers' });

    const rotated = await joinWith('clients.rotate');
    expect(said(await rotated.call('site__hello'))).toBe('"hello"');
    expect((await send(`${url}/api/client/status`, { method: 'GET', token: old.token })).status).toBe(401);
    await runtime.approvals.allow((await runtime.approvals.list())[0].id);

    await perform('clients.remove', { name: 'ana' });
    expect(site.authority.refreshTokens.size).toBe(0);
    const newcomer = await joinWith('clients.add');
    const results = [await newcomer.call('site__hello'), await newcomer.call('db__echo', { text: 'hers' })];
    expect(results.map(({ _meta }) => _meta['signalbox/error'].code)).toEqual(['auth-required', 'approval-pending']);
  });
});

test("a client with a removed client's name neither gets nor repeats what that one's keys and runs did", async () => {
  let calls = 0;
  const server = localServer((it) => it.tool('write', () => it.text(`hers ${++calls}`)));
  const { load, at, write: save } = machine({ 'project/app.json': { permissions: { default: 'allow' } } });
  save('project/job.js', 'return tools.db.write({})');
  const { config } = await load({ file: 'app.json' });
  const { url, runtime } = await mountOnce(
    { ...config, mcpServers: { db: server.entry } },
    { code: true },
    { stateDir: at('state') },
  );
  async function workAs(operation) {
    const { token } = await runtime.admin.perform(operation, { name: 'ana' });
    const run = (...args) => runCli([...args, '--url', url], { env: { SIGNALBOX_TOKEN: token } });
    const ends = [
      await run('call', 'mcp__db__write', '--key', 'K'),
      await run('run', at('project/job.js'), '--id', 'R'),
    ];
    return ends.map(({ stdout, stderr }) => /hers \d|earlier client/.exec(stdout + stderr)?.[0]);
  }
  expect(await workAs('clients.add')).toEqual(['hers 1', 'hers 2']);
  expect(await workAs('clients.rotate')).toEqual(['hers 1', 'hers 2']);
  await runtime.admin.perform('clients.remove', { name: 'ana' });
  expect([await workAs('clients.add'), calls]).toEqual([['earlier client', 'earlier client'], 2]);
});
