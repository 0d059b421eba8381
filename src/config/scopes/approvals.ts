import { relative } from 'node:path';
import { z } from 'zod';
import type { RecordKind, Store } from '../../store/port.js';
import { fingerprintOf } from '../../text/json.js';

/** One thing in a project's file that a person approves as it is written. */
export interface Request {
  kind: 'server' | 'hook' | 'rules' | 'settings';
  /** With `kind` and `file`, it tells an edited thing from a new one. */
  name: string;
  file: string;
  content: unknown;
}

export interface Pending extends Request {
  /** The version that was approved before, which is still in use. */
  earlier?: unknown;
  /** It switches a server off, so nobody is asked about it unless they run `signalbox approve`. */
  quiet?: boolean;
}

const MAX_APPROVALS = 20_000;

export const APPROVALS: RecordKind<Request[]> = {
  name: 'approvals',
  version: 1,
  schema: z.array(
    z.object({
      kind: z.enum(['server', 'hook', 'rules', 'settings']),
      name: z.string(),
      file: z.string(),
      content: z.unknown(),
    }),
  ),
};

/** What was approved in one project, and what this load found waiting. */
export class Approvals {
  readonly pending: Pending[] = [];
  readonly #project: string;
  readonly #approved: Map<string, Request>;
  readonly #contents: Set<string>;
  readonly #hooksInUse: Request[] = [];

  constructor(project: string, approved: Request[]) {
    this.#project = project;
    this.#approved = new Map(approved.map((request) => [slotOf(request), request]));
    this.#contents = new Set(approved.map(contentKeyOf));
  }

  /** The content that was last approved in this request's place. */
  earlier(request: Request): unknown {
    return this.#approved.get(slotOf(this.#stored(request)))?.content;
  }

  covers(request: Request): boolean {
    const stored = this.#stored(request);
    if (!this.#contents.has(contentKeyOf(stored))) return false;
    if (stored.kind === 'hook') this.#hooksInUse.push(stored);
    return true;
  }

  async grant(store: Store, requests: Request[]): Promise<void> {
    // An approved hook may have moved, and a new one must not push it out of its old place.
    const granted = [...this.#hooksInUse, ...requests.map((request) => this.#stored(request))];
    const slots = new Set(granted.map(slotOf));
    await store.withLock(APPROVALS, this.#project, async () => {
      const stored = await store.read(APPROVALS, this.#project);
      const kept = stored.status === 'found' ? stored.value.filter((request) => !slots.has(slotOf(request))) : [];
      await store.write(APPROVALS, this.#project, [...kept, ...granted].slice(-MAX_APPROVALS));
    });
  }

  #stored({ kind, name, file, content }: Request): Request {
    return { kind, name, file: relative(this.#project, file), content };
  }
}

function slotOf({ kind, file, name }: Request): string {
  return JSON.stringify([kind, file, name]);
}

/** A hook has no name of its own, so it stays approved when it moves within its file. */
function contentKeyOf({ kind, file, name, content }: Request): string {
  return fingerprintOf([kind, file, kind === 'hook' ? '' : name, content]);
}
