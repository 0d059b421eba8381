import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { ADMIN_TOKEN, configFile, send, TOKEN_ENV } from '../../fixtures/gateway/clients.js';
import { fixture, launchCli, tempDir } from '../../fixtures/harness.js';
import { browse } from '../../fixtures/remote/browser.js';
import { startNginx } from './nginx.js';
import { freePort } from './ports.js';
import { STORE_KEY, startRedis } from './redis.js';

export const eventually = (read) => expect.poll(read, { timeout: 60_000 });

/** A stdio server whose copies all write down the calls that they run. */
export function newLedger() {
  const folder = tempDir();
  const write = (name, text = '') => writeFileSync(join(folder, name), text);
  write('ledger');
  write('description', 'Does no harm.');
  return {
    entry: { command: process.execPath, args: [fixture('../system/fleet/ledger-server.js'), 'legacy', folder] },
    write,
    runs: () => readFileSync(join(folder, 'ledger'), 'utf8').split('\n').slice(0, -1).map(JSON.parse),
  };
}

/** Three `serve` processes behind nginx. They share a Redis, and no folder. */
export async function startFleet(config, { flags = ['--stateless'], redis: redisOptions } = {}) {
  const redis = await startRedis(redisOptions);
  const file = configFile({ store: '${REDIS_URL}', ...config });
  const env = { ...TOKEN_ENV, REDIS_URL: redis.url, SIGNALBOX_STORE_KEY: STORE_KEY };
  const command = (...args) =>
    launchCli([...args, '--config', file], { env: { ...env, SIGNALBOX_STATE_DIR: tempDir() } });
  const replicas = await Promise.all([1, 2, 3].map(() => startReplica(command, flags)));
  const nginx = await startNginx(replicas.map(({ address }) => address));
  await Promise.all(replicas.map((replica) => replica.status('?settleMs=60000')));

  async function logIn(server) {
    const login = command('login', server, '--no-browser');
    await browse((await login.waitFor(/^http\S+(?=\n)/))[0]);
    expect(await login.ended).toMatchObject({ code: 0 });
    for (const replica of replicas) await eventually(() => replica.stateOf(server)).toBe('ready');
  }
  return { redis, replicas, nginx, env, file, command, logIn, url: `${nginx.url}/mcp` };
}

async function startReplica(command, flags) {
  const address = `127.0.0.1:${await freePort()}`;
  const get = (path) => send(`http://${address}${path}`, { method: 'GET', token: ADMIN_TOKEN, agent: false });
  const replica = {
    address,
    url: `http://${address}/mcp`,
    get,
    status: async (query = '') => (await get(`/api/status${query}`)).done,
    stateOf: async (server) => (await replica.status()).servers[server].state,
    async start() {
      Object.assign(replica, command('serve', '--http', address, ...flags));
      await replica.waitFor(/listening on/, 'stderr');
      return replica;
    },
    stop(signal) {
      replica.child.kill(signal);
      return replica.ended;
    },
  };
  return replica.start();
}
