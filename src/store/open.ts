import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';
import { FileStore } from './file-store.js';
import type { Store } from './port.js';

export function defaultStateDir(env: Record<string, string | undefined> = process.env, home = homedir()): string {
  if (env.SIGNALBOX_STATE_DIR) return resolve(env.SIGNALBOX_STATE_DIR);
  if (process.platform === 'darwin') return join(home, 'Library', 'Application Support', 'signalbox');
  if (process.platform === 'win32') return join(env.LOCALAPPDATA || join(home, 'AppData', 'Local'), 'signalbox');
  const { XDG_STATE_HOME: base = '' } = env;
  return join(isAbsolute(base) ? base : join(home, '.local', 'state'), 'signalbox');
}

/** Touches no disk until the store is first used. */
export function openStore(options: { stateDir: string; url?: string; warn(message: string): void }): Store {
  return options.url ? unavailableStore() : new FileStore(resolve(options.stateDir), options.warn);
}

function unavailableStore(): Store {
  const refuse = () => Promise.reject(new Error('This build has no Redis store. Remove "store" from the config.'));
  return {
    read: refuse,
    list: refuse,
    write: refuse,
    remove: refuse,
    withLock: refuse,
    watch: () => () => {},
    close: async () => {},
  };
}
