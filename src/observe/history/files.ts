import { createHash } from 'node:crypto';
import { readdir, readFile, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { ifMissing } from '../../store/files.js';
import { decodeLine, FORMAT_VERSION, type HistoryRecord } from './records.js';

export const MAX_PART_BYTES = 256 * 1024;
const MAX_BYTES = 16 * 1024 * 1024;
const MAX_FILES = 1000;
const MAX_AGE_MS = 30 * 86_400_000;

const FILE_NAME = new RegExp(`^v${FORMAT_VERSION}-([\\da-f]+)-([\\da-f]+)-(\\d+)\\.jsonl$`);

/** What one process recorded. */
export interface Run {
  records: HistoryRecord[];
  /** When it was last known to be running. */
  endedAt: number;
}

/** One project's history. Each process appends to files of its own, so none needs a lock. */
export class HistoryFiles {
  readonly folder: string;
  readonly #project: string;

  constructor(
    stateDir: string,
    project: string,
    private readonly warn: (message: string) => void,
  ) {
    this.folder = join(stateDir, 'history');
    this.#project = createHash('sha256').update(project).digest('hex').slice(0, 16);
  }

  pathOf(run: string, part: number): string {
    return join(this.folder, `v${FORMAT_VERSION}-${this.#project}-${run}-${part}.jsonl`);
  }

  /** The runs that lasted until `since` or later. Records from before `since` may be among theirs. */
  async read(since = 0): Promise<Run[]> {
    const runs = new Map<string, Run>();
    const files = (await this.#list()).filter(({ project, modifiedAt }) => {
      return project === this.#project && modifiedAt >= since;
    });
    for (const { path, run: id, modifiedAt } of files.sort((a, b) => a.part - b.part)) {
      const lines = (await readFile(path, 'utf8').catch(ifMissing))?.split('\n') ?? [];
      const run = runs.get(id) ?? { records: [], endedAt: 0 };
      const decoded = lines
        .map((line) => line.trim())
        .filter(Boolean)
        .map(decodeLine);
      run.records.push(...decoded.filter((record) => record !== undefined));
      const skipped = decoded.filter((record) => record === undefined).length;
      if (skipped > 0) this.warn(`${path}: skipped ${skipped} of its lines, as damaged or from a later version.`);
      runs.set(id, { ...run, endedAt: Math.max(Math.round(modifiedAt), run.records.at(-1)?.at ?? 0) });
    }
    return [...runs.values()];
  }

  /** Removes the oldest files of all projects, leaving room for one more. */
  async prune(): Promise<void> {
    let bytes = MAX_PART_BYTES;
    const newestFirst = (await this.#list()).sort((a, b) => b.modifiedAt - a.modifiedAt);
    for (const [index, { path, size, modifiedAt }] of newestFirst.entries()) {
      bytes += size;
      const isKept = bytes <= MAX_BYTES && index < MAX_FILES && modifiedAt > Date.now() - MAX_AGE_MS;
      if (!isKept) await rm(path, { force: true });
    }
  }

  async #list() {
    const names = (await readdir(this.folder).catch(ifMissing)) ?? [];
    const files = names.map(async (name) => {
      const [, project, run, part] = FILE_NAME.exec(name) ?? [];
      const path = join(this.folder, name);
      const stats = run ? await stat(path).catch(ifMissing) : undefined;
      if (!run || !stats?.isFile()) return [];
      return { path, project, run, part: Number(part), size: stats.size, modifiedAt: stats.mtimeMs };
    });
    return (await Promise.all(files)).flat();
  }
}

/** The transitions from `since` on, of all runs, oldest first. */
export async function transitionsSince(files: HistoryFiles, since: number) {
  return (await files.read(since))
    .flatMap(({ records }) => records.filter((record) => record.type === 'transition'))
    .filter(({ at }) => at >= since)
    .map(({ stderr: _stderr, ...event }) => event)
    .sort((a, b) => a.at - b.at);
}
