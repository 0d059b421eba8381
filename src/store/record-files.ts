// A record is the file `<kind>/<SHA-256 of its key>.json`. Its modification time is when it expires, so that a sweep or a
// listing need not open it. That is only a hint: a copy of the folder, with other times, is read the slow way.
import { hash, randomInt } from 'node:crypto';
import {
  closeSync,
  existsSync,
  openSync,
  readdirSync,
  readFileSync,
  readSync,
  rmdirSync,
  type Stats,
  statSync,
} from 'node:fs';
import { readdir, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { PENDING, removeFiles, swapFile } from './file-swap.js';
import { ifMissing } from './files.js';
import type { RecordKind } from './port.js';
import { hasExpired } from './record.js';

const RECORD_NAME = /^([\da-f]{64})(\.json)?$/;
const ABANDONED_AFTER_MS = 3_600_000;
/** A file server's clock may differ from ours. */
const CLOCK_MARGIN_MS = 600_000;
const HEAD_BYTES = 64;
const STATS_PER_TURN = 200;
const SWEPT_PER_TURN = 100;
/** In a large folder, its time tells every process when the last sweep began. */
const SWEEP_STAMP = 'swept';
const LARGE_FOLDER = 200;

export interface RecordFile {
  /** Where it was found. */
  path: string;
  text: string;
}

export function fileNameOf(key: string): string {
  return `${hash('sha256', JSON.stringify(key))}.json`;
}

export async function readRecordFile(path: string): Promise<RecordFile | undefined> {
  const found = locate(path);
  const text = found && (await readFile(found, 'utf8').catch(ifMissing));
  return found && text !== undefined ? { path: found, text } : undefined;
}

/** For a listing or a change. Node's threads would take four turns of the event loop for each file, and several times as long. */
export function readRecordFileSync(path: string): RecordFile | undefined {
  try {
    const found = locate(path);
    return found === undefined ? undefined : { path: found, text: readFileSync(found, 'utf8') };
  } catch (error) {
    return ifMissing(error as NodeJS.ErrnoException);
  }
}

/** Version 1 of keys and runs is a file in a folder, which has the record's name. It is read and changed there. */
function locate(path: string): string | undefined {
  if (statIfThere(path)) return path;
  const folder = folderOf(path);
  try {
    const name = existsSync(folder) ? readdirSync(folder).find((each) => each.endsWith('.json')) : undefined;
    return name && join(folder, name);
  } catch (error) {
    return ifMissing(error as NodeJS.ErrnoException);
  }
}

/** Not `throwIfNoEntry`: on newer Nodes it also hides ENOTDIR, so a store that cannot be read would pass for an empty one. */
function statIfThere(path: string): Stats | undefined {
  try {
    return statSync(path);
  } catch (error) {
    return ifMissing(error as NodeJS.ErrnoException);
  }
}

function folderOf(path: string): string {
  return path.slice(0, -'.json'.length);
}

function removeFolderIfEmpty(path: string): void {
  try {
    if (existsSync(folderOf(path))) rmdirSync(folderOf(path));
  } catch {
    // It still holds its record.
  }
}

/** Changes a record, unless it is no longer as `before`. */
export async function swapRecordFile(
  path: string,
  before: RecordFile | undefined,
  next: Parameters<typeof swapFile>[1],
): Promise<boolean> {
  const isUnchanged = () => {
    const now = readRecordFileSync(path);
    return now?.text === before?.text && now?.path === before?.path;
  };
  const isSwapped = await swapFile(path, next, isUnchanged, before?.path);
  if (isSwapped && next === 'remove') removeFolderIfEmpty(path);
  return isSwapped;
}

/** The paths of a folder's records. `skipExpiring` leaves out those that are known to expire, and not yet. */
export async function recordPathsIn(folder: string, skipExpiring = false): Promise<string[]> {
  const paths = new Set<string>();
  for (const [index, name] of ((await readdir(folder).catch(ifMissing)) ?? []).entries()) {
    const [, digest] = RECORD_NAME.exec(name) ?? [];
    if (digest && !(skipExpiring && expiresLater(join(folder, name)))) paths.add(join(folder, `${digest}.json`));
    if (index % STATS_PER_TURN === STATS_PER_TURN - 1) await nextTurn();
  }
  return [...paths];
}

/** Frees the space of expired records, and of drafts that a killed process left. */
export async function sweep(folder: string, kind: RecordKind<unknown>, everyMs: number, mustStop: () => boolean) {
  const stamp = join(folder, SWEEP_STAMP);
  if (Math.abs(Date.now() - ((await stat(stamp).catch(ifMissing))?.mtimeMs ?? 0)) < everyMs) return;
  const names = (await readdir(folder).catch(ifMissing)) ?? [];
  if (names.length > LARGE_FOLDER) await writeFile(stamp, '\n', { mode: 0o600 });
  const pending = (await readdir(join(folder, PENDING)).catch(ifMissing)) ?? [];
  for (const name of [...names, ...pending.map((each) => join(PENDING, each))]) {
    if (name.endsWith('.tmp')) await removeIfAbandoned(join(folder, name));
  }
  const paths = await recordPathsIn(folder, true);
  // A process that ends before it is through should not always have begun with the same ones.
  const queue = paths.splice(randomInt(paths.length + 1)).concat(paths);
  const findExpired = (path: string) => {
    const found = locate(path);
    return found && hasExpired(kind, headOf(found)) ? found : undefined;
  };
  while (queue.length > 0 && !mustStop()) {
    const batch = queue.splice(0, SWEPT_PER_TURN);
    // The first look spares a folder with nothing to remove the draft, which would hinder its writers.
    if (batch.some(findExpired)) removeFiles(folder, batch, findExpired);
    for (const path of batch) removeFolderIfEmpty(path);
    await nextTurn();
  }
}

function headOf(path: string): string {
  let file: number | undefined;
  try {
    file = openSync(path, 'r');
    const head = Buffer.alloc(HEAD_BYTES);
    return head.toString('utf8', 0, readSync(file, head));
  } catch (error) {
    return ifMissing(error as NodeJS.ErrnoException) ?? '';
  } finally {
    if (file !== undefined) closeSync(file);
  }
}

function expiresLater(path: string): boolean {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats !== undefined && stats.mtimeMs > Math.max(Date.now(), stats.ctimeMs + CLOCK_MARGIN_MS);
}

async function removeIfAbandoned(draft: string): Promise<void> {
  const changedAt = (await stat(draft).catch(ifMissing))?.ctimeMs ?? Infinity;
  if (changedAt < Date.now() - ABANDONED_AFTER_MS) await rm(draft, { recursive: true, force: true });
}
