import { addAbortListener } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { internalsOf } from '../contract/internals.js';
import type { CallError, ErrorCode } from '../contract/outcome.js';
import type { Registry } from '../contract/registry.js';
import type { View } from '../contract/view.js';
import type { Entry } from '../ledger/entry.js';
import { partsOf } from '../operations/parts.js';
import { isRemembered } from '../router/server-key.js';
import type { RunCall, RunWait } from './types.js';

/** A server can look well and still turn a call away, as when it refuses a token or the store is down. */
const PAUSE_FOR_A_SERVER_MS = 1000;
/** A call that keeps ending as `unknown` rests for this share of the time since its first try, which makes a backoff. */
const PAUSE_PER_AGE = 0.25;
/** It also keeps the process alive. */
const LONGEST_SLEEP_MS = 600_000;

/** The error codes of a call that never reached its server, because that was down, slow to start or busy. */
const NOT_REACHED: ErrorCode[] = ['unavailable', 'overloaded', 'timeout', 'connection-lost'];

/** What would let a call that ended with this error go on. Nothing, if waiting would not help. */
export function waitOf({ number, name }: RunCall, error: CallError, server: string | undefined): RunWait | undefined {
  const { code, delivery, requestId, callId } = error;
  if (delivery === 'unknown' && callId) return { for: 'resolution', number, name, callId };
  // Without an id it only reads. One that timed out is left to fail, since it may always take that long.
  if (delivery === 'unknown' && code === 'connection-lost' && server) return { for: 'server', number, name, server };
  if (delivery !== 'not-sent') return undefined;
  if (code === 'approval-pending' && requestId) return { for: 'approval', number, name, requestId };
  if (code === 'auth-required' && server) return { for: 'login', number, name, server };
  if (NOT_REACHED.includes(code) && server) return { for: 'server', number, name, server };
  return undefined;
}

/**
 * Sleeps until any one of these conditions is met, or may be. It holds no lease meanwhile. Rejects when `signal`
 * aborts.
 */
export async function whenAnyIsThere(view: View, waits: RunWait[], signal: AbortSignal): Promise<void> {
  signal.throwIfAborted();
  if (waits.length === 0) return;
  const over = new AbortController();
  const listener = addAbortListener(signal, () => over.abort(signal.reason));
  // Where the store cannot tell, the next attempt finds out.
  const whenThere = (wait: RunWait) => sleepOn(view, wait, over.signal).catch(() => pause(over.signal));
  try {
    await Promise.race([...waits.map(whenThere), sleep(LONGEST_SLEEP_MS, undefined, { signal: over.signal })]);
  } finally {
    listener[Symbol.dispose]();
    over.abort();
  }
}

async function sleepOn(view: View, wait: RunWait, signal: AbortSignal): Promise<void> {
  if (wait.for === 'approval') return internalsOf(view).whenAnswered(wait.requestId, signal);
  if (wait.for === 'resolution') return whenResolvedOrRepeatable(view, wait.callId, signal);
  await pause(signal);
  await new Promise<void>((resolve) => {
    const subscription = view.registry$.subscribe((registry) => isUp(registry, wait.server) && resolve());
    addAbortListener(signal, () => subscription.unsubscribe());
  });
}

/** A call that has its server's own key needs nobody to resolve it, since the next attempt simply sends it again. */
function whenResolvedOrRepeatable(view: View, callId: string, signal: AbortSignal): Promise<void> {
  const since = Date.now();
  const isRepeatDue = ({ serverKey, target }: Entry) =>
    isRemembered(serverKey) &&
    Date.now() - since >= Math.max(PAUSE_FOR_A_SERVER_MS, (since - serverKey.at) * PAUSE_PER_AGE) &&
    isUp(view.snapshot(), target.server ?? '');
  return partsOf(view).ledger.whenResolved(callId, isRepeatDue, signal);
}

function isUp({ servers }: Registry, server: string): boolean {
  return ['ready', 'refreshing', 'idle'].includes(servers[server]?.state ?? 'idle');
}

function pause(signal: AbortSignal): Promise<void> {
  return sleep(PAUSE_FOR_A_SERVER_MS, undefined, { signal });
}
