import { lazy } from '../process/lazy.js';
import { roundIntegers, stringifyJson } from '../text/exact-json.js';
import { messageOf } from '../text/printable.js';
import { compiledOf, forgetCompiled, prepareAjv, type SchemaSource } from './compile.js';
import { bytesOf, MAX_STRUCTURE_BYTES, measure, type ValueSize } from './measure.js';
import { type Pool, PoolError } from './pool.js';
import { type Validation, validate } from './validate.js';

const MAX_SCHEMA_LENGTH = 4 * 1024 * 1024;
/** What may be checked on the event loop. */
const MAX_INLINE = {
  schemaLength: 64 * 1024,
  lengthWithoutProse: 8192,
  /** Every error below a key repeats it. */
  keyLength: 1000,
  /** Coercion parses strings and copies objects, which the meter does not see. */
  coercedBytes: 64 * 1024,
};
/** A large value gets about as long as it would take to hand it to a thread. */
const INLINE_MS = { least: 5, perMib: 4, most: 100 };
/** A schema that has wasted time on the event loop stays off it for this many times as long. */
const REST_FACTOR = 20;
// References can recurse or multiply. A property that is only named like one of these has an object as its value.
const RISKY_KEYWORD = /"(pattern|\$ref|\$dynamicRef|\$recursiveRef)":"|"uniqueItems":true|"patternProperties":/;
const PROSE = /"(?:description|title)":"(?:[^"\\]|\\.)*"/g;
const VALID: Validation = { kind: 'valid', coercions: [] };

/** The call that a check is for. Its signal is made when it is read, so only the pool reads it. */
interface Requester {
  readonly name: string;
  readonly server: string | null;
  readonly caller: { readonly id: string };
  readonly signal: AbortSignal;
}

interface Prepared {
  source: string;
  isRisky: boolean;
  /** It is small enough to be compiled on the event loop. */
  isSmall: boolean;
  /** Until then its checks go straight to a thread, since one has run out of time on the event loop. */
  restsUntil: number;
}

/** Otherwise a server whose tools keep changing would fill the cache with those that are gone. */
const usedSchemas = new FinalizationRegistry(forgetCompiled);

let isAjvReady = false;
const whenAjvIsReady = lazy(async () => {
  prepareAjv('event loop');
  isAjvReady = true;
});

/** Checks a value on the event loop, under a meter. A check that would take too long there starts again in the pool. */
export class Schemas {
  readonly #pool: Pool;
  readonly #prepared = {
    arguments: new WeakMap<object, Prepared>(),
    output: new WeakMap<object, Prepared>(),
    client: new WeakMap<object, Prepared>(),
  };
  readonly #skipped = new WeakSet<object>();

  constructor(pool: Pool) {
    this.#pool = pool;
    // Ajv loads while the servers start, so that the first call does not wait for it. A failure shows at that call.
    setImmediate(() => whenAjvIsReady().catch(() => {})).unref();
  }

  /** Arguments may be coerced. Fails with a `PoolError`, or with another if the value cannot be JSON. */
  check(
    schema: object,
    use: SchemaSource['use'],
    value: unknown,
    requester: Requester,
    measured?: ValueSize,
  ): Validation | Promise<Validation> {
    if (this.#skipped.has(schema)) return VALID;
    const prepared = this.#prepare(schema, use);
    const { source, isRisky } = prepared;
    if (source.length > MAX_SCHEMA_LENGTH) return { kind: 'uncompilable', reason: 'it is larger than 4 MiB' };
    const size = measured ?? measure(value);
    if (size.structureBytes > MAX_STRUCTURE_BYTES) return { kind: 'broken-off', reason: 'there are too many values' };

    const mayCoerce = use === 'arguments';
    if (mayRunInline(prepared, size)) {
      if (!isAjvReady) return whenAjvIsReady().then(() => this.check(schema, use, value, requester, size), asPoolError);
      const verdict = checkInline(prepared, value, size, mayCoerce);
      if (verdict) return verdict;
    }
    const { server, caller, name, signal } = requester;
    const owner = [server ?? '', caller.id, name];
    return this.#pool.check({
      source,
      mayCoerce,
      value,
      bytes: bytesOf(size),
      owner,
      signal,
      mayBeSuperlinear: isRisky,
    });
  }

  /** Lets everything pass this schema from now on. */
  skip(schema: object): void {
    this.#skipped.add(schema);
  }

  #prepare(schema: object, use: SchemaSource['use']): Prepared {
    let prepared = this.#prepared[use].get(schema);
    if (!prepared) {
      const source = stringifyJson({ schema, use } satisfies SchemaSource);
      const isSmall =
        source.length <= MAX_INLINE.schemaLength && source.replace(PROSE, '').length <= MAX_INLINE.lengthWithoutProse;
      // Formats are checked with patterns.
      const isRisky = RISKY_KEYWORD.test(source) || (use === 'client' && source.includes('"format":"'));
      prepared = { source, isRisky, isSmall, restsUntil: 0 };
      this.#prepared[use].set(schema, prepared);
      usedSchemas.register(schema, source);
    }
    return prepared;
  }
}

function mayRunInline({ isSmall, restsUntil }: Prepared, { longestKey }: ValueSize): boolean {
  return isSmall && longestKey <= MAX_INLINE.keyLength && (restsUntil === 0 || restsUntil < performance.now());
}

/** Returns nothing if a thread must decide. */
function checkInline(prepared: Prepared, value: unknown, size: ValueSize, mayCoerce: boolean): Validation | undefined {
  const { validator, meter } = compiledOf(prepared.source, 'event loop');
  if (!meter) return undefined;
  const bytes = bytesOf(size);
  const coercesInline = mayCoerce && bytes <= MAX_INLINE.coercedBytes;
  meter.start(Math.min(INLINE_MS.least + (INLINE_MS.perMib * bytes) / 2 ** 20, INLINE_MS.most));
  try {
    const verdict = validate(validator, size.holdsBigInt ? roundIntegers(value) : value, coercesInline);
    return verdict.kind === 'invalid' && mayCoerce && !coercesInline ? undefined : verdict;
  } catch {
    // The meter has stopped it, or the stack has.
    prepared.restsUntil = performance.now() + REST_FACTOR * meter.spentMs;
    return undefined;
  }
}

function asPoolError(error: unknown): never {
  throw new PoolError(messageOf(error));
}
