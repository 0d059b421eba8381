// What a key has been used for, and waiting until that is known.
import { setTimeout as sleep } from 'node:timers/promises';
import { ConfigError } from '../config/errors.js';
import type { ToolEntry } from '../contract/registry.js';
import type { Entries, Filed, Lookup } from '../ledger/entries.js';
import { type Entry, isUnderWay, isUnresolved } from '../ledger/entry.js';
import { fingerprintOf } from '../text/json.js';
import { messageOf } from '../text/printable.js';
import { type Call, INTERRUPTED } from './call.js';
import type { RouterContext } from './context.js';
import { Failure, refusal } from './failure.js';
import { confirmReplay, usedAlready } from './replay-check.js';
import { isRemembered } from './server-key.js';
import { failureToCheck } from './validate.js';

const FIRST_POLL_MS = 5;
const LONGEST_POLL_MS = 250;
/** How long the store may still take once the call is interrupted. */
const GRACE_MS = 1000;

export class KeyLookup {
  readonly argsHash: string;
  /** Of the answers that a later round of the call brings. */
  readonly answersHash: string | undefined;
  readonly #context: RouterContext;
  readonly #entries: Entries;
  readonly #call: Call;
  readonly #own: ToolEntry | undefined;
  #round: string | undefined;
  #isRepeatedRound = false;

  constructor(context: RouterContext, entries: Entries, call: Call, own: ToolEntry | undefined) {
    this.#context = context;
    this.#entries = entries;
    this.#call = call;
    this.#own = own;
    const { begun, params } = call.face;
    try {
      this.argsHash = fingerprintOf(call.args);
      this.answersHash = begun ? fingerprintOf([params?.requestState, params?.inputResponses]) : undefined;
    } catch (error) {
      throw failureToCheck(error);
    }
  }

  /**
   * Returns the key's slot once no call is under way in it. An entry with an outcome is one that this caller may see.
   */
  async settled(): Promise<Lookup> {
    const call = this.#call;
    for (let mayVerify = true; ; ) {
      const first = await withGrace(call, this.#find()).catch((error) => {
        throw this.#round === undefined ? storeFailure(call, error) : unknownOutcome(call, 'its record cannot be read');
      });
      if (!first.entry || first.entry.state === 'not-run') return first;
      await this.#confirmSame(first.entry);

      let found = await this.#awaitEnd(first);
      while (found.entry?.state === 'asking') {
        this.#round = found.entry.nextRound;
        if (this.#bringsAnswersAfter(found.entry)) break;
        found = await this.#awaitEnd(undefined, found.entry.id);
      }
      const { entry } = found;
      if (!entry?.outcome) continue;
      // The rules may have changed during the wait.
      if (found !== first) await this.#confirmSame(entry);
      if (!mayVerify || !isUnresolved(entry) || !call.toolSettings?.verify || this.mayRepeat(entry)) return found;
      mayVerify = await this.#verify({ ...found, entry });
      if (call.interrupted) return found;
    }
  }

  /** Whether another try would only poll a task or read for a run, or the server itself would keep it from running twice. */
  mayRepeat(entry: Entry): boolean {
    if (entry.state === 'unknown' && entry.task) return true;
    // A script's read gets a key if its server has not listed it yet. Nobody can resolve a read, so the run would never end.
    if (entry.state === 'unknown' && entry.readOnly) return this.#call.face.run?.token !== undefined;
    const { serverKey } = entry;
    return (
      isUnresolved(entry) && isRemembered(serverKey) && serverKey?.argument === this.#call.toolSettings?.keyArgument
    );
  }

  #find(): Promise<Lookup> {
    return this.#entries.find(this.#call.caller.id, this.#call.key as string, this.#round);
  }

  async #confirmSame({ target, argsHash, at }: Entry): Promise<void> {
    const call = this.#call;
    const since = await withGrace(call, this.#context.callerSince(call.caller.id)).catch((error) => {
      throw storeFailure(call, error);
    });
    // It may be the same program with a new token, so the key is not set free either.
    if (at < since) throw usedAlready('by an earlier client of this name');
    await confirmReplay(this.#context, call, target, this.#own);
    if (argsHash !== this.argsHash) throw usedAlready('with other arguments');
  }

  /** Asked for each round in turn, of a call whose server has asked something. Answers are sent only once. */
  #bringsAnswersAfter(round: Entry): boolean {
    this.#isRepeatedRound ||= this.answersHash === round.answersHash;
    return this.answersHash !== undefined && !this.#isRepeatedRound;
  }

  /** Without `first`, it waits for an entry that is not there yet. */
  async #awaitEnd(first: Lookup | undefined, callId = first?.entry?.id): Promise<Lookup> {
    let found = first;
    const isOver = ({ entry, unreadable }: Lookup) => (entry ? !isUnderWay(entry) : unreadable || first);
    for (let pollMs = FIRST_POLL_MS; !found || !isOver(found); pollMs = Math.min(pollMs * 2, LONGEST_POLL_MS)) {
      const look = sleep(pollMs).then(async () => this.#entries.refresh(await this.#find()));
      const last = found;
      found = await this.#call.wait('', look).catch((error) => {
        if (error === INTERRUPTED) throw gaveUp(this.#call, callId);
        // Any other failure is the store's, which may come back in time.
        return last;
      });
    }
    return found;
  }

  /** True if a second look is due, because the script has found nothing while the call could still take effect. */
  async #verify(filed: Filed): Promise<boolean> {
    const call = this.#call;
    try {
      const dueAt = await call.wait('', Promise.resolve(this.#context.ledger.verify?.(filed)));
      if (dueAt === undefined || dueAt - Date.now() >= call.deadline.msLeft) return false;
      await call.wait('', sleep(Math.max(0, dueAt - Date.now()) + 1, undefined, { signal: call.signal }));
      return true;
    } catch {
      // The failure is ignored, since the entry records the outcome.
      return false;
    }
  }
}

/** What the store says decides what the caller is told, so an interruption does not end the wait at once. */
export async function withGrace<Value>(call: Call, work: Promise<Value>): Promise<Value> {
  let timer: NodeJS.Timeout | undefined;
  try {
    return await call.wait('the store', work);
  } catch (error) {
    if (error !== INTERRUPTED) throw error;
    return await new Promise((resolve, reject) => {
      timer = setTimeout(reject, GRACE_MS, INTERRUPTED);
      work.then(resolve, reject);
    });
  } finally {
    clearTimeout(timer);
  }
}

export function storeFailure(call: Call, error: unknown): unknown {
  if (error === INTERRUPTED && call.interruption !== 'timeout') return error;
  const why = error === INTERRUPTED ? 'The store did not answer in time.' : messageOf(error);
  const next = error instanceof ConfigError ? 'Tell the user.' : 'Try again with the same key.';
  return refusal('unavailable', `The key of ${call.name} could not be stored. ${why}`, next);
}

export function unknownOutcome(call: Call, why: string): Failure {
  const what = `The outcome of the first call of ${call.name} with this key is not known: ${why}.`;
  return new Failure('connection-lost', 'unknown', what);
}

function gaveUp(call: Call, callId: string | undefined): Failure {
  const what = `${call.name} stopped waiting for the first call with its key, which has not ended.`;
  // `overloaded` would tell its reader that nothing ran.
  const code = call.interruption === 'overloaded' ? undefined : call.interruption;
  const failure = new Failure(code ?? 'cancelled', 'unknown', what, 'Call again with the same key for its outcome.');
  failure.error.callId = callId;
  return failure;
}
