import { judge, type Verdict, validatorOf } from '../../workers/schema.js';
import type { Pool } from './pool.js';

const MAX_INLINE_LENGTH = 8192;
const SAMPLE_SCHEMA = '{"type":"object","properties":{"a":{"type":"string"}},"required":["a"]}';
// References can recurse or multiply. A property that is only named like one of these has an object as its value.
const RISKY_KEYWORD = /"(pattern|\$ref|\$dynamicRef|\$recursiveRef)":"|"uniqueItems":true|"patternProperties":/;

/** Its signal is made when it is read, so only the pool reads it. */
type Waiter = { readonly signal: AbortSignal };
type Checker = (value: unknown, mend: boolean, waiter: Waiter) => Verdict | Promise<Verdict>;

/** Checks plain schemas inline, and those that could stall the event loop in the pool. */
export class Schemas {
  private readonly checkers = new WeakMap<object, Checker>();

  constructor(private readonly pool: Pool) {
    // Ajv loads while the servers start, so that the first call does not wait for it.
    setImmediate(validatorOf, SAMPLE_SCHEMA).unref();
  }

  check(schema: object, value: unknown, mend: boolean, waiter: Waiter): Verdict | Promise<Verdict> {
    let checker = this.checkers.get(schema);
    if (!checker) {
      checker = this.checkerFor(JSON.stringify(schema));
      this.checkers.set(schema, checker);
    }
    return checker(value, mend, waiter);
  }

  /** Lets everything pass this schema from now on. */
  skip(schema: object): void {
    this.checkers.set(schema, (value) => ({ kind: 'valid', value }));
  }

  private checkerFor(schema: string): Checker {
    if (schema.length > MAX_INLINE_LENGTH || RISKY_KEYWORD.test(schema)) {
      return (value, mend, { signal }) => this.pool.check({ schema, value: JSON.stringify(value), mend }, signal);
    }
    const validator = validatorOf(schema);
    return (value, mend) => judge(validator, value, mend);
  }
}
