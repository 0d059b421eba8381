import { randomUUID } from 'node:crypto';
import type { Connection } from './connection.js';
import type { Send } from './socket.js';

/** Holds a random id for as long as the database keeps its data. */
const DATASET = 'signalbox:dataset';

const IDENTIFY = `
if redis.call('EXISTS', KEYS[1]) == 0 then redis.call('SET', KEYS[1], ARGV[1]) end
return redis.call('GET', KEYS[1])`;

const READ_LASTING = `if redis.call('PTTL', KEYS[1]) == -1 then return redis.call('GET', KEYS[1]) end`;

const PUT_BACK = `if redis.call('SET', KEYS[1], ARGV[1], 'NX') then redis.call('PUBLISH', ARGV[2], KEYS[1]) end`;

interface Watch {
  listeners: Set<() => void>;
  /** The record as Redis last had it, unless it expires. */
  copy?: string | null;
}

/**
 * The records that this process follows. It keeps a copy of each, and puts that back if Redis returns empty:
 * otherwise a lost login would pass for a logout, and a changed tool would be pinned as new.
 */
export class Watches {
  readonly #connection: Connection;
  readonly #warn: (message: string) => void;
  readonly #byName = new Map<string, Watch>();
  #dataset?: string;

  constructor(connection: Connection, warn: (message: string) => void) {
    this.#connection = connection;
    this.#warn = warn;
  }

  add(name: string, onChange: () => void): () => void {
    const watch = this.#byName.get(name) ?? { listeners: new Set() };
    const listener = () => onChange();
    watch.listeners.add(listener);
    this.#byName.set(name, watch);
    this.#copy(name, watch);
    return () => {
      if (watch.listeners.delete(listener) && watch.listeners.size === 0) this.#byName.delete(name);
    };
  }

  notify(name: string): void {
    const watch = this.#byName.get(name);
    if (!watch) return;
    this.#copy(name, watch);
    // Outside the client's parser, which would drop the connection if a listener threw.
    for (const listener of watch.listeners) queueMicrotask(() => watch.listeners.has(listener) && listener());
  }

  /** Anything may have changed while there was no connection. */
  notifyAll(): void {
    for (const name of this.#byName.keys()) this.notify(name);
  }

  /** For a record that is found to be gone. One that is deleted by hand is not announced. */
  dropCopy(name: string): void {
    const watch = this.#byName.get(name);
    if (watch) watch.copy = null;
  }

  async restoreIfLost(send: Send): Promise<void> {
    const dataset = await send<string>('EVAL', IDENTIFY, '1', DATASET, randomUUID());
    if (this.#dataset !== undefined && dataset !== this.#dataset) {
      const { address, channel } = this.#connection;
      for (const [name, { copy }] of this.#byName) if (copy) await send('EVAL', PUT_BACK, '1', name, copy, channel);
      this.#warn(
        `The Redis store at ${address} has lost its data. The logins and pins in use here were put back, and ` +
          'the rest is gone. Run Redis with "appendonly yes".',
      );
    }
    this.#dataset = dataset;
  }

  clear(): void {
    for (const { listeners } of this.#byName.values()) listeners.clear();
    this.#byName.clear();
  }

  #copy(name: string, watch: Watch): void {
    const keep = (text: string | null) => Object.assign(watch, { copy: text });
    this.#connection.send<string | null>('EVAL', READ_LASTING, '1', name).then(keep, () => {});
  }
}
