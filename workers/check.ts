import 'ajv/dist/2020.js';
import { createContext, Script } from 'node:vm';
import { judge, type Verdict, validatorOf } from './schema.js';

export interface Check {
  schema: string;
  /** As JSON. */
  value: string;
  mend: boolean;
}

const LIMIT_MS = 1000;
const sandbox = createContext({ work: undefined });
const script = new Script('work()');

/** V8 stops a script at its timeout even inside a regular expression, so the limit counts this check alone. */
export default function check({ schema, value, mend }: Check): Verdict {
  sandbox.work = () => judge(validatorOf(schema), JSON.parse(value), mend);
  try {
    return script.runInContext(sandbox, { timeout: LIMIT_MS });
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === 'ERR_SCRIPT_EXECUTION_TIMEOUT') return { kind: 'too-slow' };
    // A very long text overflows the stack of some patterns, and so does a reference that leads only to itself.
    return { kind: 'broken-off', reason: (error as Error).message };
  } finally {
    sandbox.work = undefined;
  }
}
