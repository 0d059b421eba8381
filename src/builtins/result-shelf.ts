import { randomBytes, randomUUID } from 'node:crypto';
import { z } from 'zod';
import { internalsOf } from '../contract/internals.js';
import type { View } from '../contract/runtime.js';
import type { RecordKind } from '../store/port.js';
import { fingerprintOf } from '../text/json.js';
import { messageOf } from '../text/printable.js';

const TTL_MS = 24 * 60 * 60 * 1000;
export const RESULT: RecordKind<string> = { name: 'result', version: 1, schema: z.string(), secret: true };

/** Holds texts that are too long to show. A handle opens one only on a shelf with the same owner. */
export interface ResultShelf {
  /** Gives no handle if the store fails. */
  put(text: string): Promise<string | undefined>;
  get(handle: string): Promise<string | undefined>;
}

const viewIds = new WeakMap<View, string>();

/** The owner is the caller, together with an agent's run or else the view. */
export function resultShelf(view: View, { caller, run }: { caller?: string; run?: string }): ResultShelf {
  const internals = internalsOf(view);
  const owner = [run ?? idOf(view), caller ?? null];
  const keyOf = (handle: string) => fingerprintOf([...owner, handle]);
  return {
    async put(text) {
      const handle = randomBytes(12).toString('hex');
      try {
        await internals.store.write(RESULT, keyOf(handle), text, { ttlMs: TTL_MS });
        return handle;
      } catch (error) {
        internals.warn(`A long result could not be stored, so the model gets only its start: ${messageOf(error)}`);
        return undefined;
      }
    },
    async get(handle) {
      const stored = await internals.store.read(RESULT, keyOf(handle));
      return stored.status === 'found' ? stored.value : undefined;
    },
  };
}

/** A whole runtime is the same owner in every process. A narrower view has no name that would outlast one. */
function idOf(view: View): string {
  if ('close' in view) return 'runtime';
  const id = viewIds.get(view) ?? randomUUID();
  viewIds.set(view, id);
  return id;
}
