import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import { FileStore } from './file-store.js';
import type { Store } from './port.js';
import { KEY_VARIABLE } from './redis/cipher.js';
import { RedisStore } from './redis/redis-store.js';

export function defaultStateDir(env: Record<string, string | undefined> = process.env, home = homedir()): string {
  if (env.SIGNALBOX_STATE_DIR) return resolve(env.SIGNALBOX_STATE_DIR);
  if (process.platform === 'darwin') return join(home, 'Library', 'Application Support', 'signalbox');
  if (process.platform === 'win32') return join(env.LOCALAPPDATA || join(home, 'AppData', 'Local'), 'signalbox');
  const { XDG_STATE_HOME: base = '' } = env;
  return join(isAbsolute(base) ? base : join(home, '.local', 'state'), 'signalbox');
}

/** Touches no disk and no network until the store is first used. Throws a `ConfigError` for a bad URL or key. */
export function openStore({
  stateDir,
  url,
  warn,
}: {
  stateDir: string;
  url?: string;
  warn(message: string): void;
}): Store {
  return url ? new RedisStore(new URL(url), process.env[KEY_VARIABLE], warn) : new FileStore(resolve(stateDir), warn);
}
