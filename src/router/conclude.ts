import type { CallEvent } from '../contract/events.js';
import type { Outcome } from '../contract/outcome.js';
import { messageOf } from '../text/printable.js';
import { type Call, INTERRUPTED } from './call.js';
import type { RouterContext } from './context.js';
import { afterBeginning, Failure, interruption } from './failure.js';

/** The outcome for whatever a step threw. */
export function failedOutcome(call: Call, thrown: unknown): Outcome<never> {
  let failure = thrown === INTERRUPTED ? interruption(call, 'not-sent') : thrown;
  if (!(failure instanceof Failure)) {
    // A step throws anything else only for a value too deep or too odd to be JSON.
    const what = `${call.name} could not be carried out: ${messageOf(thrown)}`;
    failure = call.wasSent
      ? new Failure('malformed-result', 'answered', what)
      : new Failure('invalid-arguments', 'not-sent', what);
  }
  const { error } = failure as Failure;
  return { ok: false, error: call.begun && error.delivery === 'not-sent' ? afterBeginning(error) : error };
}

/** Ends a call: stops its clock, hides secrets, and reports it. */
export function conclude<Result>({ running, observer }: RouterContext, call: Call, outcome: Outcome<Result>) {
  call.end();
  if (!outcome.ok) {
    const { error } = outcome;
    error.message = observer.redact(error.message);
    if (error.rpc) {
      const { code, message, data } = error.rpc;
      error.rpc = { code, message: observer.redact(message) };
      if (data !== undefined) error.rpc.data = observer.withoutSecrets(data);
    }
    call.decision &&= { ...call.decision, reason: observer.redact(call.decision.reason) };
  }
  if (call.warnings) outcome.warnings = call.warnings.map((warning) => observer.redact(warning));
  if (observer.wantsCalls && !call.isProvisional) observer.emit(eventOf(call, outcome), call.args);
  running.remove(call);
  return outcome;
}

function eventOf(call: Call, outcome: Outcome<unknown>): CallEvent {
  const { name, server, tool, caller, decision } = call;
  return {
    type: 'call',
    at: Date.now(),
    name,
    server,
    ...(tool && { tool: tool.definition.name }),
    ...(caller !== undefined && { caller }),
    ...(decision && {
      decision: { action: decision.action, reason: decision.reason, ...(decision.rule && { rule: decision.rule }) },
    }),
    durationMs: Math.round((performance.now() - call.startedAt) * 1000) / 1000,
    ok: outcome.ok,
    ...(!outcome.ok && {
      error: { code: outcome.error.code, delivery: outcome.error.delivery, message: outcome.error.message },
    }),
  };
}
