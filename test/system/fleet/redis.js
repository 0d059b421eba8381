import { createClient } from 'redis';
import { launch, tempDir } from '../../fixtures/harness.js';
import { programPath } from '../programs.js';
import { freePort } from './ports.js';

export const STORE_KEY = '0123456789abcdef'.repeat(4);
export const PASSWORD = 'redis-p@ssword';

/** A Redis for one test. `keepsData: false` makes one that comes back empty. */
export async function startRedis({ keepsData = true, flags = [] } = {}) {
  const port = await freePort();
  const settings = { bind: '127.0.0.1', port, dir: tempDir(), save: '', requirepass: PASSWORD };
  const args = Object.entries({ ...settings, appendonly: keepsData ? 'yes' : 'no' }).flatMap(([name, value]) => [
    `--${name}`,
    String(value),
  ]);
  let server;
  const redis = {
    address: `127.0.0.1:${port}`,
    url: `redis://:${encodeURIComponent(PASSWORD)}@127.0.0.1:${port}`,
    async start() {
      server = launch(programPath('redis-server'), [...args, ...flags]);
      await server.waitFor(/Ready to accept connections/);
    },
    async stop() {
      server.child.kill();
      await server.ended;
    },
    /** It keeps its connections and answers nothing, like one behind a broken network. */
    freeze: () => server.child.kill('SIGSTOP'),
    thaw: () => server.child.kill('SIGCONT'),
    async send(...command) {
      const client = await createClient({ url: redis.url }).connect();
      return client.sendCommand(command).finally(() => client.destroy());
    },
  };
  await redis.start();
  return redis;
}
