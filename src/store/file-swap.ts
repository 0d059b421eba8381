import { randomUUID } from 'node:crypto';
import { mkdirSync, readdirSync, renameSync, rmSync } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { type FileOptions, ifMissing, makePrivateFolder, renameFile, syncFolder, writeNewFile } from './files.js';

/** In a kind's folder, it holds the changes that are under way. */
export const PENDING = 'pending';
/** Begins the name of a draft that contends for every file of its folder. */
const ANY_FILE = 'any.';

/**
 * Replaces or removes a file, but only if `isUnchanged` says so, with no lock: a frozen process blocks nobody.
 *
 * Each contender makes a draft, deletes all other drafts for that file, checks, and renames. Of any two, one sees the
 * other's draft. It either deletes that, so the other's rename fails, or comes too late, and its check fails.
 * To remove, the draft is a folder into which the file is moved.
 */
export async function swapFile(
  path: string,
  next: ({ text: string } & FileOptions) | 'remove',
  isUnchanged: () => boolean,
  /** Where the record is now, if not at `path`. */
  target = path,
): Promise<boolean> {
  const pending = join(dirname(path), PENDING);
  const prefix = prefixOf(path);
  const draft = join(pending, `${prefix}${randomUUID()}.tmp`);
  const makeDraft = () => (next === 'remove' ? mkdir(draft, 0o700) : writeNewFile(draft, next.text, next));
  let isDraftLeft = true;
  try {
    await makeDraft().catch(async (error) => {
      ifMissing(error);
      await makePrivateFolder(pending);
      if (next !== 'remove' && next.sync) await syncFolder(dirname(dirname(path)));
      await makeDraft();
    });
    const others = readdirSync(pending).filter((name) => name !== basename(draft));
    const rivals = others.filter((name) => name.startsWith(prefix) || name.startsWith(ANY_FILE));
    // If this change has already lost, the competing drafts are left alone.
    if (rivals.length > 0 && !isUnchanged()) return false;
    for (const name of rivals) await removeDraft(join(pending, name));
    if (!isUnchanged()) return false;
    await (next === 'remove' ? renameFile(target, join(draft, 'removed')) : renameFile(draft, target));
    isDraftLeft = next === 'remove';
    return true;
  } catch (error) {
    return ifMissing(error as NodeJS.ErrnoException) ?? false;
  } finally {
    if (isDraftLeft) await removeDraft(draft).catch(() => {});
  }
}

/**
 * Removes many files of one folder under one draft, and gives way to any other change. `findRemovable` is the check: it
 * tells where the record is, if it should go. This blocks, which is many times quicker, so give it a hundred or so.
 */
export function removeFiles(
  folder: string,
  paths: string[],
  findRemovable: (path: string) => string | undefined,
): void {
  const pending = join(folder, PENDING);
  const draft = join(pending, `${ANY_FILE}${randomUUID()}.tmp`);
  mkdirSync(draft, { recursive: true, mode: 0o700 });
  try {
    const others = readdirSync(pending).filter((name) => name !== basename(draft));
    const busy = new Set(others.map((name) => name.slice(0, name.indexOf('.') + 1)));
    for (const path of paths) {
      const target = busy.has(prefixOf(path)) ? undefined : findRemovable(path);
      if (target) renameSync(target, join(draft, basename(path)));
    }
  } catch (error) {
    ifMissing(error as NodeJS.ErrnoException);
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}

function prefixOf(path: string): string {
  return `${basename(path, '.json')}.`;
}

function removeDraft(path: string): Promise<void> {
  // A removal may move files in while the folder is being emptied.
  return rm(path, { recursive: true, force: true, maxRetries: 50, retryDelay: 1 });
}
