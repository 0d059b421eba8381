import { createHash } from 'node:crypto';
import { stringifyJson } from './exact-json.js';
import { compareNames } from './names.js';

export const MAX_DEPTH = 100;
const CONTAINER_BYTES = 48;
const MEMBER_BYTES = 8;

/** A hash of a JSON value that does not depend on the order of its keys. */
export function fingerprintOf(value: unknown): string {
  return createHash('sha256')
    .update(stringifyJson(value, undefined, sortKeys))
    .digest('hex');
}

const fingerprints = new WeakMap<object, string>();

/** `fingerprintOf` for a value that never changes, which is hashed only once. */
export function fingerprintOfFrozen(value: object): string {
  if (!fingerprints.has(value)) fingerprints.set(value, fingerprintOf(value));
  return fingerprints.get(value) as string;
}

/** About what a JSON value takes on the heap. */
export function heapBytesOf(value: unknown): number {
  let bytes = 0;
  for (const unread = [value]; unread.length > 0; ) {
    const next = unread.pop();
    bytes += typeof next === 'string' ? MEMBER_BYTES + next.length : MEMBER_BYTES;
    if (typeof next !== 'object' || next === null) continue;
    bytes += CONTAINER_BYTES;
    if (Array.isArray(next)) for (const member of next) unread.push(member);
    else for (const key in next) unread.push(key, next[key as keyof typeof next]);
  }
  return bytes;
}

export function isObject(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** By identity. */
export function haveSameItems(some: readonly unknown[], others: readonly unknown[]): boolean {
  for (let index = 0; index < some.length; index++) if (some[index] !== others[index]) return false;
  return some.length === others.length;
}

/** Freezes a value throughout. False if it is nested too deeply for the code that walks it later. */
export function freeze(value: unknown, depthLeft = MAX_DEPTH): boolean {
  if (typeof value !== 'object' || value === null) return true;
  return depthLeft > 0 && Object.values(Object.freeze(value)).every((child) => freeze(child, depthLeft - 1));
}

function sortKeys(_key: string, value: unknown): unknown {
  return isObject(value) ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => compareNames(a, b))) : value;
}
