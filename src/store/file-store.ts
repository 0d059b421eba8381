import { existsSync, type Stats, statSync } from 'node:fs';
import { rm, stat } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { BaseStore } from './base-store.js';
import { fileLeases } from './file-leases.js';
import { syncFolder, writeAtomically } from './files.js';
import { inOrder } from './in-order.js';
import type { Leases } from './lease.js';
import type { Change, ListOptions, RecordKind, Stored, UpdateOptions } from './port.js';
import { type Decoded, decodeRecord, encodeRecord, expiryOf, storedOf } from './record.js';
import {
  fileNameOf,
  type RecordFile,
  readRecordFile,
  readRecordFileSync,
  recordPathsIn,
  swapRecordFile,
  sweep,
} from './record-files.js';

const POLL_MS = 500;
/** How long a listing holds the event loop at a time. */
const LIST_TURN_MS = 5;
const SWEEP_EVERY_MS = 60_000;
const MIN_SWEEP_EVERY_MS = 1000;
/** Records that last for days are swept less often, but still by each run of a command that runs every hour. */
const MAX_SWEEP_EVERY_MS = 1_800_000;
const SWEEPS_PER_LIFETIME = 30;
const SWEEP_AFTER_CLOSE_MS = 5000;
const CONTENTION_MS = 5;
const MAX_SWAP_TRIES = 200;
/** One loss shows in many records, which are noticed one by one. */
const SAME_LOSS_MS = 5000;
const MAX_REPORTED = 1000;

/** One file per record, at `<folder>/<kind>/<SHA-256 of the key>.json`. */
export class FileStore extends BaseStore {
  readonly leases: Leases;
  readonly #folder: string;
  readonly #warn: (message: string) => void;
  readonly #polls = new Set<NodeJS.Timeout>();
  readonly #writes = new Map<string, Promise<unknown>>();
  readonly #sweeps = new Map<string, Promise<unknown>>();
  /** The folders of the kinds that have been seen to hold a record. */
  readonly #known = new Set<string>();
  readonly #reported = new Set<string>();
  readonly #sweptAt = new Map<string, number>();
  #lossReportedAt = -Infinity;
  #sweepUntil = Infinity;

  constructor(folder: string, warn: (message: string) => void) {
    super();
    this.leases = fileLeases(folder);
    this.#folder = folder;
    this.#warn = warn;
  }

  async read<Value>(kind: RecordKind<Value>, key: string): Promise<Stored<Value>> {
    const path = this.pathOf(kind, key);
    await this.#writes.get(path);
    return storedOf(await this.#decode(kind, path, await readRecordFile(path)));
  }

  async list<Value>(kind: RecordKind<Value>, { permanent }: ListOptions = {}) {
    const found: { key: string; value: Value }[] = [];
    let turnAt = performance.now();
    for (const path of await recordPathsIn(join(this.#folder, kind.name), permanent)) {
      if (performance.now() - turnAt > LIST_TURN_MS) turnAt = await nextTurn().then(() => performance.now());
      const file = readRecordFileSync(path);
      if (!file || (permanent && expiryOf(file.text) !== undefined)) continue;
      const record = await this.#decode(kind, path, file);
      if (record.status === 'found') found.push({ key: record.key, value: record.value });
    }
    return found;
  }

  async write<Value>(kind: RecordKind<Value>, key: string, value: Value, options?: { ttlMs?: number }): Promise<void> {
    const text = encodeRecord(kind, key, value, options?.ttlMs);
    await this.#change(kind, key, async (path) => {
      await writeAtomically(path, text, expiryOf(text));
      await this.#sweepIfDue(kind, options?.ttlMs);
    });
  }

  remove(kind: RecordKind<unknown>, key: string): Promise<void> {
    return this.#change(kind, key, async (path) => {
      await rm(path.replace(/\.json$/, ''), { force: true, recursive: true });
      await rm(path, { force: true });
    });
  }

  // Polling also works on network volumes, and before the folder exists.
  watch(kind: RecordKind<unknown>, key: string, onChange: () => void): () => void {
    if (this.closing.aborted) return () => {};
    const path = this.pathOf(kind, key);
    let last = stampNow(path);
    const poll = setInterval(async () => {
      const stamp = await stat(path).then(stampOf, () => '');
      if (stamp === last || !this.#polls.has(poll)) return;
      last = stamp;
      // Removing a record leaves its folder.
      if (stamp === '' && !existsSync(dirname(path))) this.reportLoss(kind, key);
      onChange();
    }, POLL_MS).unref();
    this.#polls.add(poll);
    return () => {
      clearInterval(poll);
      this.#polls.delete(poll);
    };
  }

  reportLoss(kind: RecordKind<unknown>, key: string): void {
    this.#reportLossOf(this.pathOf(kind, key));
  }

  pathOf(kind: RecordKind<unknown>, key: string): string {
    return join(this.#folder, kind.name, fileNameOf(key));
  }

  protected prepareUpdate<Value>(kind: RecordKind<Value>, key: string, change: Change<Value>, options: UpdateOptions) {
    const path = this.pathOf(kind, key);
    const sync = !kind.isTransient;
    const update = async () => {
      for (let tries = 1; tries <= MAX_SWAP_TRIES; tries++) {
        const before = readRecordFileSync(path);
        const stored = storedOf(await this.#decode(kind, path, before));
        const next = change(stored);
        if (next === undefined || (next === 'remove' && !before)) return false;
        if (stored.status === 'newer') throw new Error(newerMessage(path));
        const text = next === 'remove' ? '' : encodeRecord(kind, key, next.value, next.ttlMs);
        if (await swapRecordFile(path, before, text ? { text, sync, modifiedAt: expiryOf(text) } : 'remove')) {
          if (sync && options.sync !== false) await syncFolder(dirname(text && before ? before.path : path));
          this.#known.add(dirname(path));
          this.#reported.delete(path);
          if (next !== 'remove' && next.ttlMs !== undefined) void this.#sweepIfDue(kind, next.ttlMs);
          return true;
        }
        await sleep(CONTENTION_MS * tries * Math.random());
      }
      throw new Error(`Could not change ${path}, as other processes keep changing it.`);
    };
    return () => inOrder(this.#writes, path, update);
  }

  protected async disconnect(): Promise<void> {
    for (const poll of this.#polls) clearInterval(poll);
    this.#polls.clear();
    this.#sweepUntil = performance.now() + SWEEP_AFTER_CLOSE_MS;
    await Promise.all([...this.#writes.values(), ...this.#sweeps.values()]);
  }

  #reportLossOf(path: string): void {
    if (performance.now() < this.#lossReportedAt + SAME_LOSS_MS) return;
    this.#lossReportedAt = performance.now();
    this.#warn(
      `The state folder has lost its data, such as ${path}. The pins in use here still hold. ` +
        'Any login, grant or approval that is gone must be given again, and a call whose key is gone can run again.',
    );
  }

  #change(kind: RecordKind<unknown>, key: string, change: (path: string) => Promise<void>): Promise<void> {
    const path = this.pathOf(kind, key);
    return inOrder(this.#writes, path, async () => {
      const { status } = await this.#decode(kind, path, readRecordFileSync(path));
      if (status === 'newer') throw new Error(newerMessage(path));
      await change(path);
      this.#reported.delete(path);
    });
  }

  async #decode<Value>(kind: RecordKind<Value>, path: string, file?: RecordFile): Promise<Decoded<Value>> {
    const folder = dirname(path);
    if (!file) {
      // Removing a record leaves its folder.
      if (this.#known.has(folder) && !existsSync(folder) && this.#known.delete(folder)) this.#reportLossOf(folder);
      return { status: 'missing' };
    }
    this.#known.add(folder);
    const { text } = file;
    let record = decodeRecord(kind, text);
    if (record.status === 'found' && fileNameOf(record.key) !== basename(path)) record = { status: 'damaged' };
    if (record.status === 'newer' && this.#isFirstReport(path)) this.#warn(newerMessage(path));
    if (record.status === 'damaged' && this.#isFirstReport(path)) {
      // A copy, because moving the file could take away a good record that another process has just written.
      const copyNote = await writeAtomically(`${path}.damaged`, text).then(
        () => ` It was set aside as ${basename(path)}.damaged.`,
        () => '',
      );
      this.#warn(`The stored record ${path} is damaged, and grants nothing.${copyNote}`);
    }
    return record;
  }

  #isFirstReport(path: string): boolean {
    if (this.#reported.has(path)) return false;
    if (this.#reported.size >= MAX_REPORTED) this.#reported.clear();
    this.#reported.add(path);
    return true;
  }

  async #sweepIfDue(kind: RecordKind<unknown>, ttlMs = SWEEP_EVERY_MS): Promise<void> {
    const shortestMs = Math.min(Math.max(ttlMs, MIN_SWEEP_EVERY_MS), SWEEP_EVERY_MS);
    const everyMs = Math.min(Math.max(shortestMs, ttlMs / SWEEPS_PER_LIFETIME), MAX_SWEEP_EVERY_MS);
    if (Date.now() < (this.#sweptAt.get(kind.name) ?? 0) + everyMs) return;
    this.#sweptAt.set(kind.name, Date.now());
    const folder = join(this.#folder, kind.name);
    const mustStop = () => performance.now() > this.#sweepUntil;
    await inOrder(this.#sweeps, kind.name, () => sweep(folder, kind, everyMs, mustStop)).catch((error) =>
      this.#warn(`Could not clear out ${folder}: ${error.message}`),
    );
  }
}

function newerMessage(path: string): string {
  return `The stored record ${path} is from a newer version of Signalbox, and was left untouched. Upgrade to use it.`;
}

function stampOf({ ino, mtimeMs, size }: Stats): string {
  return `${ino} ${mtimeMs} ${size}`;
}

function stampNow(path: string): string {
  try {
    return stampOf(statSync(path));
  } catch {
    return '';
  }
}
