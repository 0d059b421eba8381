import type { CallEvent } from '../contract/events.js';
import type { CallError, Outcome } from '../contract/outcome.js';
import type { Observer } from '../observe/observer.js';
import { holdsBigInt, roundIntegers, stringifiable } from '../text/exact-json.js';
import { messageOf, shorten, stackOf } from '../text/printable.js';
import { type Call, INTERRUPTED } from './call.js';
import type { RouterContext } from './context.js';
import { afterBeginning, Failure, interruption, MAX_NAME_SHOWN } from './failure.js';
import { hideCredentials, hideSharedStderr } from './hide-credentials.js';

const ROUNDED = 'The result holds an integer past 2^53, which has been rounded because exactIntegers is false.';

const OUTAGE_CODES: CallError['code'][] = ['unavailable', 'connection-lost', 'timeout'];

/** The outcome for whatever a step threw. */
export function failedOutcome({ observer }: RouterContext, call: Call, thrown: unknown): Outcome<never> {
  let failure = thrown === INTERRUPTED ? interruption(call, 'not-sent') : thrown;
  if (failure instanceof RangeError && call.delivery === 'answered') {
    failure = new Failure(
      'malformed-result',
      'answered',
      `The reply to ${call.name} cannot be read: ${failure.message}`,
    );
  } else if (!(failure instanceof Failure)) {
    observer.warn(`${shorten(call.name, MAX_NAME_SHOWN)} failed inside Signalbox. ${stackOf(thrown)}`);
    failure = new Failure('internal', call.delivery, `${call.name} failed inside Signalbox: ${messageOf(thrown)}`);
  }
  const { error } = failure as Failure;
  return {
    ok: false,
    error: (call.begun || call.mayHaveRun) && error.delivery === 'not-sent' ? afterBeginning(error) : error,
  };
}

/** Ends a call: stops its clock, hides secrets, and reports it. */
export function conclude<Result>(context: RouterContext, call: Call, given: Outcome<Result>) {
  const { running, observer, history } = context;
  call.end();
  const outcome = hideCredentials(call, given);
  if (!outcome.ok) {
    hideSecrets(observer, outcome.error);
    call.decision &&= { ...call.decision, reason: observer.redact(call.decision.reason) };
  }
  if (call.options.exactIntegers === false && holdsBigInt(outcome.result)) {
    call.warn(ROUNDED);
    outcome.result = roundIntegers(outcome.result);
  }
  if (call.tries > 1) outcome.tries = call.tries;
  if (call.warnings) outcome.warnings = call.warnings.map((warning) => observer.redact(warning));
  const isWithdrawn = call.face.isWithdrawn?.();
  if (call.recorded) history.recorder?.callEnded();
  if (!outcome.ok && !isWithdrawn) history.recorder?.callFailed(call, outcome);
  call.caller.onOutcome?.(outcome.ok ? undefined : outcome.error, call.mayWrite);
  if (observer.wantsCalls && !isWithdrawn) {
    observer.emit(eventOf(call, outcome), { args: call.args, callerId: call.caller.id });
  }
  if (!outcome.ok && call.server !== null && OUTAGE_CODES.includes(outcome.error.code))
    observer.lostCalls$.next(call.server);
  if (!outcome.ok) hideSharedStderr(call, outcome.error);
  running.remove(call);
  return stringifiable(outcome);
}

export function hideSecrets(observer: Observer, error: CallError): void {
  error.message = observer.redact(error.message);
  if (!error.rpc) return;
  const { code, message, data } = error.rpc;
  error.rpc = { code, message: observer.redact(message) };
  if (data !== undefined) error.rpc.data = observer.withoutSecrets(data);
}

/** Spreading each optional member in would take longer than the audit log's whole line. */
function eventOf(call: Call, outcome: Outcome<unknown>): CallEvent & { instance?: string } {
  const { name, server, tool, decision, instance, run, caller } = call;
  const durationMs = Math.round((performance.now() - call.startedAt) * 1000) / 1000;
  const event: ReturnType<typeof eventOf> = { type: 'call', at: Date.now(), name, server, durationMs, ok: outcome.ok };
  if (tool) event.tool = tool.definition.name;
  if (caller.label !== undefined) event.caller = caller.label;
  if (run !== undefined) event.run = run;
  if (instance !== undefined) event.instance = instance;
  if (decision) {
    const { action, reason, rule } = decision;
    event.decision = rule ? { action, reason, rule } : { action, reason };
  }
  if (outcome.replayed) event.replayed = true;
  if (outcome.tries) event.tries = outcome.tries;
  if (!outcome.ok) {
    const { code, delivery, message, callId } = outcome.error;
    event.error = callId ? { code, delivery, message, callId } : { code, delivery, message };
  }
  return event;
}
