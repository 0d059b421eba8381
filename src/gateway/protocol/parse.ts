import type { GatewayLimits } from '../../config/gateway-schema.js';
import { CODE } from '../../protocol/codes.js';
import type { Message } from '../../protocol/messages.js';
import { isEmptyList } from '../../protocol/repair.js';
import { parseJson } from '../../text/exact-json.js';
import { isObject } from '../../text/json.js';
import { type ClientRequestId, RpcError } from './errors.js';

const MAX_BATCH = 100;
const [QUOTE = 0, BACKSLASH = 0, COMMA, OPEN_BRACE, CLOSE_BRACE, OPEN_BRACKET, CLOSE_BRACKET] = Buffer.from('"\\,{}[]');
const [ZERO = 0, NINE = 0, POINT] = Buffer.from('09.');
/** A number of this many digits may not fit, and then takes as much memory as several values. */
const LONG_NUMBER = { digits: 16, values: 4 };
/** About what V8 takes for an empty object and its place in a list. */
const VALUE_BYTES = 64;
/** What a running request takes besides its content. */
const REQUEST_BYTES = 2048;
const decoder = new TextDecoder();

/** Measures a JSON text as it arrives, so that a refusal costs no memory. */
export class JsonMeter {
  readonly #limits: GatewayLimits;
  #bytes = 0;
  #values = 1;
  #escapes = 0;
  #digits = 0;
  #hasLongNumber = false;
  #depth = 0;
  #isInString = false;
  /** The last chunk ended with a backslash. */
  #isEscaped = false;
  #previous?: number;

  constructor(limits: GatewayLimits) {
    this.#limits = limits;
  }

  /** About how much memory the request will take once it is parsed. */
  get heapBytes(): number {
    return REQUEST_BYTES + this.#bytes + this.#values * VALUE_BYTES;
  }

  /** Throws once the text is past a limit. */
  add(chunk: Buffer): this {
    const { maxValues } = this.#limits;
    for (let at = 0; at < chunk.length; ) {
      if (this.#isInString) at = this.#skipString(chunk, at);
      else this.#count(chunk[at++] as number);
    }
    this.#bytes += chunk.length;
    // With a long number, the whole text is copied twice as often on its way through.
    if (this.#values + (this.#hasLongNumber ? this.#escapes : 0) <= maxValues) return this;
    throw new RpcError(CODE.invalidRequest, `The message has over ${maxValues} values (gateway.limits.maxValues).`);
  }

  /** Parses the bytes that have been added. */
  parse(bytes: Buffer): unknown {
    try {
      return parseJson(decoder.decode(bytes));
    } catch {
      throw new RpcError(CODE.parse, 'The message is not valid JSON.');
    }
  }

  /** Returns the place after the string, or the chunk's length if the string goes on. */
  #skipString(chunk: Buffer, from: number): number {
    const { length } = chunk;
    // Most chunks of a large message are plain text throughout, which native code tells much faster.
    if (from === 0 && !this.#isEscaped && !chunk.includes(QUOTE) && !chunk.includes(BACKSLASH)) return length;
    let at = from + Number(this.#isEscaped);
    for (; at < length && chunk[at] !== QUOTE; at++) {
      if (chunk[at] !== BACKSLASH) continue;
      this.#escapes++;
      at++;
    }
    this.#isEscaped = at > length;
    this.#isInString = at >= length;
    return Math.min(at + 1, length);
  }

  #count(byte: number): void {
    const previous = this.#previous;
    this.#previous = byte;
    if (byte === QUOTE) this.#isInString = true;
    else if (byte === COMMA) this.#values++;
    else if (byte === CLOSE_BRACE || byte === CLOSE_BRACKET) {
      this.#depth--;
      // Commas count all members but the first.
      if (previous !== OPEN_BRACE && previous !== OPEN_BRACKET) this.#values++;
    } else if ((byte === OPEN_BRACE || byte === OPEN_BRACKET) && ++this.#depth > this.#limits.maxDepth) {
      const message = `The message is nested over ${this.#limits.maxDepth} deep (gateway.limits.maxDepth).`;
      throw new RpcError(CODE.invalidRequest, message);
    }
    this.#followNumber(byte);
  }

  #followNumber(byte: number): void {
    const isDigit = byte >= ZERO && byte <= NINE;
    // The digits of a fraction are not counted.
    if (!isDigit) this.#digits = byte === POINT ? -1 : 0;
    else if (this.#digits >= 0 && ++this.#digits === LONG_NUMBER.digits) {
      this.#values += LONG_NUMBER.values;
      this.#hasLongNumber = true;
    }
  }
}

/** One message, or a batch as the 2025-03-26 revision allows. Checked by hand, since every call passes here. */
export function asMessages(value: unknown): Message | Message[] {
  if (!Array.isArray(value)) return asMessage(value);
  if (value.length > 0 && value.length <= MAX_BATCH) return value.map(asMessage);
  throw new RpcError(CODE.invalidRequest, `A batch holds 1 to ${MAX_BATCH} messages.`);
}

/** The id to answer a malformed message with, if it shows one. */
export function idIn(value: unknown): ClientRequestId | undefined {
  const id = isObject(value) ? value.id : undefined;
  return typeof id === 'string' || typeof id === 'number' || typeof id === 'bigint' ? id : undefined;
}

function asMessage(value: unknown): Message {
  if (isObject(value)) {
    // Some serialisers write every member that a message lacks as null, and an empty object as a list.
    if (value.method === null) value.method = undefined;
    if (value.id === null && typeof value.method === 'string' && value.method.startsWith('notifications/'))
      value.id = undefined;
    if (isEmptyList(value.params)) value.params = undefined;
  }
  const problem = problemOf(value);
  if (problem) throw new RpcError(CODE.invalidRequest, `This is not a JSON-RPC message: ${problem}.`);
  return value as Message;
}

function problemOf(value: unknown): string | undefined {
  if (!isObject(value) || value.jsonrpc !== '2.0') return 'expected an object with "jsonrpc": "2.0"';
  if (value.method === undefined) return 'result' in value || 'error' in value ? undefined : '"method" is missing';
  if (typeof value.method !== 'string') return '"method" must be a string';
  if (value.id !== undefined && idIn(value) === undefined) return '"id" must be a string or a number';
  return value.params == null || isObject(value.params) ? undefined : '"params" must be an object';
}
