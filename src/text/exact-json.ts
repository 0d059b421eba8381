// JSON whose numbers JavaScript would change.
//
// An integer past 2^53 is a `bigint`. A decimal with more digits than a number holds stays a number, and its text is kept
// beside it for as long as that number stays in its place. The object or list that holds either has a hidden `toJSON`,
// so `stringifyJson` writes the original digits and `JSON.stringify` does not throw.
//
// Parsers written in JavaScript, such as lossless-json, take 150 ms and 40 MB for each MB. So such a number is turned
// into a marked string, and the native parser does the work.
import { randomUUID } from 'node:crypto';

type Container = Record<string, unknown>;
type Replacer = (key: string, value: unknown) => unknown;

/** A deeper value is not searched, and is taken to hold a long integer. */
const MAX_DEPTH = 1000;
/** These find a part of each number that may not fit. V8 skips through a text for them many characters at a time. */
const LONG_INTEGER_PART = new RegExp(`(?<![\\d.])${'\\d'.repeat(16)}`, 'g');
const LONG_DECIMAL_PART = new RegExp('[\\d.]'.repeat(16), 'g');
const LONG_EXPONENT = /\d[eE][+-]?\d{3}/;
const LONG_NUMBER_PART = new RegExp(`${LONG_DECIMAL_PART.source}|${LONG_EXPONENT.source}`, 'g');
/** A whole number where a value may stand. Marking anything else could make valid JSON of what is not. */
const NUMBER = /(?<=^|[\s:,[])-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?(?=\s*(?:[,\]}]|$))/y;
/** A longer one is not finite as a number, and would be slow to make a `bigint` of. */
const INTEGER = /^-?\d{1,308}$/;
const [BACKSLASH, POINT, PLUS, MINUS, LOWER_E, UPPER_E, ZERO = 0, NINE = 0] = Buffer.from('\\.+-eE09');

/** The texts of the long decimals in an object or a list, by key. */
const decimalTexts = new WeakMap<object, Map<string, string>>();
/** Starts a string that stands for a number. Nobody outside can guess it. */
let mark: string | undefined;
/** Set while `stringifyJson` runs. */
let writing: { hasMarks: boolean } | undefined;
let relaysDecimals = false;

/** As `JSON.parse`, without losing a digit. */
export function parseJson(text: string): unknown {
  return parseMarked(text, true);
}

/** As `parseJson`, for what a server sends. Long decimals are kept only after `relayLongDecimals`. */
export function parseServerJson(text: string): unknown {
  return parseMarked(text, relaysDecimals);
}

/** For a process that passes results on as text. Looking at each decimal would double the time to read a list of them. */
export function relayLongDecimals(): void {
  relaysDecimals = true;
}

/** The value that a text holds, or the text itself if it is not JSON. */
export function parseJsonOrText(text: string): unknown {
  try {
    return parseJson(text);
  } catch {
    return text;
  }
}

/** Puts the value of a JSON text at a key. Unlike an assignment, it keeps the digits of a lone long decimal. */
export function parseJsonInto(container: object, key: string, text: string): void {
  const list = parseJson(`[${text}]`) as unknown[];
  // An assignment to `__proto__` could set the prototype.
  Object.defineProperty(container, key, { value: list[0], writable: true, enumerable: true, configurable: true });
  const decimal = decimalTextAt(list, '0');
  if (decimal !== undefined) keepDecimal(container, key, decimal);
}

/** As `JSON.stringify`, with all the digits of a `bigint` and of a long decimal that `parseJson` read. */
export function stringifyJson(value: unknown, indent?: number, replacer?: Replacer): string {
  return stringifyMarked(value, '$1', indent, replacer);
}

/** As `stringifyJson`, with each `bigint` as a string of `prefix` and its digits. */
export function stringifyWithQuotedIntegers(value: unknown, prefix: string): string {
  return stringifyMarked(value, (_marked, text) => (INTEGER.test(text) ? `"${prefix}${text}"` : text));
}

export function holdsBigInt(value: unknown, depthLeft = MAX_DEPTH): boolean {
  if (!isContainer(value)) return typeof value === 'bigint';
  // Ends the whole search, which in a circle would never end.
  if (depthLeft === 0) return true;
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length; index++) if (isOrHoldsBigInt(value[index], depthLeft)) return true;
  } else for (const key in value) if (isOrHoldsBigInt(value[key], depthLeft)) return true;
  return false;
}

/** V8 inlines this, and not a function that calls itself. */
const isOrHoldsBigInt = (member: unknown, depthLeft: number) =>
  typeof member === 'object' ? holdsBigInt(member, depthLeft - 1) : typeof member === 'bigint';

/** The value as `JSON.parse` would have given it. Only what changes is copied. */
export function roundIntegers<Value>(value: Value): Value {
  return unlessTooDeep(value, round);
}

/** The value, such that `JSON.stringify` takes it and each object in it. Only what changes is copied. */
export function stringifiable<Value>(value: Value): Value {
  return holdsBigInt(value) ? unlessTooDeep(value, withToJson) : value;
}

/** Where `changed` was made from `exact` by way of `JSON.stringify` and `JSON.parse`, puts its long integers back. */
export function restoreIntegers<Value>(changed: Value, exact: unknown): Value {
  return changed !== exact && holdsBigInt(exact) ? unlessTooDeep(changed, (value) => restore(value, exact)) : changed;
}

/** A copy of one object or list, which keeps the digits of its numbers. */
export function shallowCopy<Value extends object>(value: Value): Value {
  const copy = plainCopy(value);
  if (!hasOurToJson(value)) return copy;
  const texts = decimalTexts.get(value);
  if (texts) decimalTexts.set(copy, new Map(texts));
  return addToJson(copy);
}

/** Whether it says by itself what it is in JSON, as a date does. */
export function hasCustomToJson(value: object): value is { toJSON(): unknown } {
  const method = (value as Container).toJSON;
  return typeof method === 'function' && method !== toJSON;
}

/** The text from which the number at a key was read, if the number does not hold all of it. */
export function decimalTextAt(container: object, key: string): string | undefined {
  const text = decimalTexts.get(container)?.get(key);
  return text !== undefined && Number(text) === (container as Container)[key] ? text : undefined;
}

function parseMarked(text: string, keepsDecimals: boolean): unknown {
  const parts: string[] = [];
  let copiedTo = 0;
  for (const [start, end] of findLongNumbers(text, keepsDecimals)) {
    parts.push(`${text.slice(copiedTo, start)}"${marker()}${text.slice(start, end)}"`);
    copiedTo = end;
  }
  const count = parts.length;
  if (count === 0) return JSON.parse(text);
  parts.push(text.slice(copiedTo));
  let parsed: unknown;
  try {
    parsed = JSON.parse(parts.join(''));
  } catch {
    // It throws too, with the right position and without the mark.
    return JSON.parse(text);
  }
  return unmark(parsed, count);
}

/** Where each number starts and ends that `JSON.parse` would change. */
function findLongNumbers(text: string, withDecimals: boolean): [start: number, end: number][] {
  const found: [number, number][] = [];
  // V8 skips through a text, ten times as fast, only for a pattern that is written out and has no alternative.
  let finder = LONG_INTEGER_PART;
  if (withDecimals) finder = LONG_EXPONENT.test(text) ? LONG_NUMBER_PART : LONG_DECIMAL_PART;
  let outsideStrings = 0;
  for (finder.lastIndex = 0; finder.test(text); ) {
    let start = finder.lastIndex - 1;
    let end = finder.lastIndex;
    while (isInNumber(text.charCodeAt(start - 1))) start--;
    while (isInNumber(text.charCodeAt(end))) end++;
    finder.lastIndex = end;
    NUMBER.lastIndex = start;
    if (!NUMBER.test(text) || !isLong(text.slice(start, end), withDecimals)) continue;
    outsideStrings = skipStrings(text, outsideStrings, start);
    if (outsideStrings === start) found.push([start, end]);
    else finder.lastIndex = outsideStrings;
  }
  return found;
}

function isInNumber(code: number): boolean {
  if (code >= ZERO && code <= NINE) return true;
  return code === POINT || code === MINUS || code === PLUS || code === LOWER_E || code === UPPER_E;
}

function isLong(text: string, withDecimals: boolean): boolean {
  if (INTEGER.test(text)) return !Number.isSafeInteger(Number(text));
  if (!withDecimals) return false;
  const written = String(Number(text));
  return written !== text && significantDigitsOf(written) !== significantDigitsOf(text);
}

function significantDigitsOf(number: string): string | undefined {
  return /^[-0.]*([1-9](?:[\d.]*[1-9])?)/.exec(number)?.[1]?.replace('.', '');
}

/** Goes from a place outside any string to `until`, or to the end of the string that `until` lies in. */
function skipStrings(text: string, from: number, until: number): number {
  const head = text.slice(0, until);
  let at = from;
  for (let quote = head.indexOf('"', at); quote >= 0; quote = head.indexOf('"', at)) {
    do quote = text.indexOf('"', quote + 1);
    while (isEscaped(text, quote));
    at = quote < 0 ? text.length : quote + 1;
  }
  return Math.max(at, until);
}

function isEscaped(text: string, at: number): boolean {
  let backslashes = 0;
  while (text.charCodeAt(at - backslashes - 1) === BACKSLASH) backslashes++;
  return backslashes % 2 === 1;
}

/** Turns the marked strings into numbers, in place and at any depth. */
function unmark(value: unknown, count: number): unknown {
  const prefix = marker();
  const root = { value };
  const unread: Container[] = [root];
  let left = count;
  const read = (within: Container, key: string | number) => {
    const member = within[key];
    if (typeof member === 'object' && member !== null) unread.push(member as Container);
    if (typeof member !== 'string' || !member.startsWith(prefix)) return;
    left--;
    const text = member.slice(prefix.length);
    const isInteger = INTEGER.test(text);
    within[key] = isInteger ? BigInt(text) : Number(text);
    if (isInteger) addToJson(within);
    else keepDecimal(within, String(key), text);
  };
  for (let within = unread.pop(); within && left > 0; within = unread.pop()) {
    if (Array.isArray(within)) for (let index = 0; index < within.length; index++) read(within, index);
    else for (const key of Object.keys(within)) read(within, key);
  }
  return root.value;
}

function stringifyMarked(
  value: unknown,
  replacement: string | ((marked: string, text: string) => string),
  indent?: number,
  replacer?: Replacer,
): string {
  const outer = writing;
  const state = { hasMarks: false };
  const marking: Replacer = (key, member) => {
    if (typeof member === 'bigint') return marked(String(member));
    const isMarked = state.hasMarks && typeof member === 'string' && member.startsWith(marker());
    return replacer && !isMarked ? replacer(key, member) : member;
  };
  let json: string;
  writing = state;
  try {
    json = JSON.stringify(value, replacer && marking, indent);
  } catch (error) {
    // A `bigint` that `parseJson` did not read needs the replacer, which is slow.
    if (replacer || !(error instanceof TypeError)) throw error;
    json = JSON.stringify(value, marking, indent);
  } finally {
    writing = outer;
  }
  return state.hasMarks ? json.replace(new RegExp(`"${marker()}([^"]+)"`, 'g'), replacement as string) : json;
}

function marker(): string {
  mark ??= randomUUID().slice(-12);
  return mark;
}

function marked(text: string): string {
  if (writing) writing.hasMarks = true;
  return marker() + text;
}

/** Node 20 has no `JSON.rawJSON`, and so cannot write a number of its own choosing. A string at least keeps the digits. */
function toJSON(this: Container): unknown {
  const { rawJSON } = JSON as { rawJSON?(text: string): unknown };
  const write = writing ? marked : rawJSON;
  const copy = replaceMembers(this, (member, key) => {
    if (typeof member === 'bigint') return (write ?? String)(String(member));
    if (isBarredFromToJson(member)) return toJSON.call(member);
    const text = write && typeof member === 'number' ? decimalTextAt(this, String(key)) : undefined;
    return text === undefined ? member : write?.(text);
  });
  return copy ?? this;
}

function hasOurToJson(value: object): boolean {
  return (value as Container).toJSON === toJSON;
}

/** It has data under that name, so the one around it must write it. */
function isBarredFromToJson(value: unknown): value is Container {
  return isContainer(value) && value.toJSON !== undefined && typeof value.toJSON !== 'function';
}

function addToJson<Value extends object>(value: Value): Value {
  if ('toJSON' in value) return value;
  return Object.defineProperty(value, 'toJSON', { value: toJSON, writable: true, configurable: true });
}

function keepDecimal(container: object, key: string, text: string): void {
  decimalTexts.set(addToJson(container), (decimalTexts.get(container) ?? new Map()).set(key, text));
}

function round(value: unknown): unknown {
  if (typeof value === 'bigint') return Number(value);
  if (!isContainer(value) || hasCustomToJson(value)) return value;
  return replaceMembers(value, round) ?? (hasOurToJson(value) ? plainCopy(value) : value);
}

function restore(changed: unknown, exact: unknown): unknown {
  if (typeof exact === 'bigint') return changed === Number(exact) || changed === String(exact) ? exact : changed;
  if (!isContainer(changed) || !isContainer(exact) || changed === exact) return changed;
  return replaceMembers(changed, (member, key) => restore(member, exact[key]), shallowCopy) ?? changed;
}

function withToJson(value: unknown): unknown {
  if (!isContainer(value) || hasCustomToJson(value)) return value;
  const checked = replaceMembers(value, withToJson, shallowCopy) ?? value;
  return hasOurToJson(checked) || !needsToJson(checked) ? checked : addToJson(plainCopy(checked));
}

function needsToJson(value: Container): boolean {
  if (Array.isArray(value)) return value.some(isUnwritable);
  for (const key in value) if (isUnwritable(value[key])) return true;
  return false;
}

function isUnwritable(member: unknown): boolean {
  return typeof member === 'bigint' || (isBarredFromToJson(member) && needsToJson(member));
}

/** A copy with its members replaced, or nothing if `replace` changes none. */
export function replaceMembers(
  value: Container,
  replace: (member: unknown, key: string | number) => unknown,
  copyOf: (value: Container) => Container = plainCopy,
): Container | undefined {
  let copy: Container | undefined;
  const keys = Array.isArray(value) ? undefined : Object.keys(value);
  const length = (keys ?? value).length as number;
  for (let index = 0; index < length; index++) {
    const key = keys?.[index] ?? index;
    const member = value[key];
    const replaced = replace(member, key);
    if (Object.is(replaced, member)) continue;
    copy ??= copyOf(value);
    copy[key] = replaced;
  }
  return copy;
}

function plainCopy<Value extends object>(value: Value): Value {
  return (Array.isArray(value) ? [...value] : { ...value }) as Value;
}

function unlessTooDeep<Value>(value: Value, change: (value: unknown) => unknown): Value {
  try {
    return change(value) as Value;
  } catch {
    // It is circular, or too deep for anything else that would read it.
    return value;
  }
}

/** Bytes hold no integers of this kind, and going through millions of them would stall the process. */
function isContainer(value: unknown): value is Container {
  return typeof value === 'object' && value !== null && !ArrayBuffer.isView(value);
}
