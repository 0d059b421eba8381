import { hasCustomToJson } from '../text/exact-json.js';

export const MAX_VALUE_DEPTH = 1000;
/** Some 900,000 objects, or 8 million numbers. A call copies its arguments, so this much is held more than once. */
export const MAX_STRUCTURE_BYTES = 64 * 1024 * 1024;

const CONTAINER_BYTES = 64;
const ITEM_BYTES = 8;
const PROPERTY_BYTES = 16;

export interface ValueSize {
  /** An estimate of what its objects and lists take on the heap. Counting stops past `MAX_STRUCTURE_BYTES`. */
  structureBytes: number;
  /** Of all its strings. */
  textLength: number;
  longestKey: number;
  holdsBigInt: boolean;
  /** It holds an object with a `toJSON` of its own, whose content is not counted. */
  isPartial: boolean;
}

/** Throws a `RangeError` for a value that is circular or too deep. */
export function measure(value: unknown): ValueSize {
  const size: ValueSize = { structureBytes: 0, textLength: 0, longestKey: 0, holdsBigInt: false, isPartial: false };
  addToSize(size, value, 0);
  return size;
}

export function bytesOf({ structureBytes, textLength }: ValueSize): number {
  return structureBytes + textLength;
}

function addToSize(size: ValueSize, value: unknown, depth: number): void {
  if (typeof value === 'string') size.textLength += value.length;
  else if (typeof value === 'bigint') size.holdsBigInt = true;
  else if (typeof value === 'object' && value !== null) addContainer(size, value, depth);
}

function addContainer(size: ValueSize, value: object, depth: number): void {
  if (depth === MAX_VALUE_DEPTH) throw new RangeError(`they are circular, or nested over ${MAX_VALUE_DEPTH} deep.`);
  size.structureBytes += CONTAINER_BYTES;
  if (hasCustomToJson(value)) size.isPartial = true;
  else if (Array.isArray(value)) {
    size.structureBytes += value.length * ITEM_BYTES;
    for (let index = 0; index < value.length && size.structureBytes <= MAX_STRUCTURE_BYTES; index++) {
      addToSize(size, value[index], depth + 1);
    }
  } else {
    for (const key in value) {
      size.structureBytes += PROPERTY_BYTES;
      if (size.structureBytes > MAX_STRUCTURE_BYTES) return;
      size.textLength += key.length;
      size.longestKey = Math.max(size.longestKey, key.length);
      addToSize(size, (value as Record<string, unknown>)[key], depth + 1);
    }
  }
}
