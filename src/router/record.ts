// The ledger's side of a call: its entry is written before each try, and ended with its outcome.

import type { CallError, CallOutcome } from '../contract/outcome.js';
import type { ToolEntry } from '../contract/registry.js';
import { boundedArgs } from '../ledger/bounded-args.js';
import { closed, type Entry, RESOLVED_TTL_MS } from '../ledger/entry.js';
import type { JournalSender } from '../ledger/journal.js';
import { targetOf } from '../ledger/target.js';
import type { Slice } from '../registry/slice.js';
import { stringifyJson } from '../text/exact-json.js';
import { haveSameItems } from '../text/json.js';
import { shorten } from '../text/printable.js';
import type { Call } from './call.js';
import { hideSecrets } from './conclude.js';
import type { RouterContext } from './context.js';

const MAX_NAME_LENGTH = 256;
/** A keyed call is expected to be sent this soon after its entry is made. */
const STORING_MS = 1000;

/** The last sender of each tool, with what it was made from. */
const lastSenders = new WeakMap<ToolEntry, { sender: JournalSender; from: unknown[] }>();

/** Whether this try, to this process or session of its server, has yet to be written down. */
export function isUnrecorded({ ledger }: RouterContext, call: Call, slice?: Slice): boolean {
  const { recorded } = call;
  // After a slow store or a sleep its entry is out of date, and `verify` would be believed while the call can still land.
  if (recorded?.tries === call.tries && recorded.generation === slice?.generation)
    return call.keyed !== undefined && Date.now() > recorded.at + recorded.sendWithinMs;
  return call.keyed !== undefined || (ledger.keepsAllWrites && call.mayWrite);
}

/** Returns a promise if the call has to wait for that. */
export function record(context: RouterContext, call: Call, slice?: Slice): Promise<void> | undefined {
  const { ledger, history } = context;
  if (!call.recorded) history.recorder?.callBegan();
  const isAgain = call.recorded?.tries === call.tries && call.recorded.generation === slice?.generation;
  const sendWithinMs = call.keyed ? STORING_MS + (isAgain ? call.deadline.timeoutMs : 0) : 0;
  call.recorded = { tries: call.tries, generation: slice?.generation, at: Date.now(), sendWithinMs };
  if (call.keyed) return call.keyed.record(slice);
  const sender = journalSenderOf(context, call, slice);
  const entry = call.journalEntry ?? ledger.journal.open(ledger.nextNumber(), sender);
  const write = () => ledger.journal.write(entry, sender, jsonOfTry(call));
  call.journalEntry = entry;
  call.rewriteEntry = write;
  return write();
}

/** Who sends what, and where to. */
export function senderOf({ ledger }: RouterContext, call: Call, slice?: Slice) {
  const { id: namespace, path: config } = ledger.namespace;
  const { id: callerId, label } = call.caller;
  return {
    name: call.name,
    target: targetOf(call.tool as ToolEntry, slice?.spec ?? call.spec),
    callerId,
    caller: label === undefined ? undefined : shorten(String(label), MAX_NAME_LENGTH),
    instance: call.instance,
    run: call.run,
    namespace,
    config,
    process: ledger.process,
    serverPid: slice?.status.pid,
  };
}

/** What one try adds to that. */
export function tryOf(call: Call) {
  const { args, argsCut } = boundedArgs(call.args);
  return {
    at: call.recorded?.at ?? Date.now(),
    step: call.face.step,
    serverKey: call.serverKey,
    task: call.task,
    args,
    argsCut,
  };
}

/** The JSON of the arguments is kept for the request, so that they are written out once. */
function jsonOfTry(call: Call): string {
  const own = tryOf(call);
  const json = stringifyJson(own.args);
  call.writtenArguments = { value: own.args, json };
  const others = isBare(own) ? `{"at":${own.at}` : stringifyJson({ ...own, args: undefined }).slice(0, -1);
  return `${others},"args":${json}}`;
}

/** Most tries have only a time and arguments. */
function isBare(own: Record<string, unknown>): boolean {
  for (const key in own) if (own[key] !== undefined && key !== 'at' && key !== 'args') return false;
  return true;
}

/** For how long after its entry is made a call can take effect. */
export function longestMsOf({ defaults }: RouterContext, call: Call): number {
  const runMs = Math.max((call.spec?.settings ?? defaults).maxTimeoutMs, call.deadline.timeoutMs);
  return (call.recorded?.sendWithinMs ?? 0) + runMs;
}

/** A tool's calls come in runs that differ only in their arguments, and writing all of each would double its cost. */
function journalSenderOf(context: RouterContext, call: Call, slice?: Slice): JournalSender {
  const from = sourcesOf(context, call, slice);
  const last = lastSenders.get(call.tool as ToolEntry);
  if (last && haveSameItems(last.from, from)) return last.sender;
  const common = { ...senderOf(context, call, slice), ttlMs: RESOLVED_TTL_MS };
  const sender = context.ledger.journal.senderOf(common, longestMsOf(context, call));
  lastSenders.set(call.tool as ToolEntry, { sender, from });
  return sender;
}

function sourcesOf(context: RouterContext, call: Call, slice?: Slice): unknown[] {
  const { name, caller, run } = call;
  // Not the slice itself, which would keep all of its lists for as long as this one tool stays the same.
  const spec = slice?.spec ?? call.spec;
  const { namespace } = context.ledger;
  return [name, caller.id, caller.label, run, spec, slice?.status.pid, namespace, longestMsOf(context, call)];
}

/**
 * Ends the entry of a call without a key. It is dropped, unless the call is unresolved or another process has marked it
 * so.
 */
export function endRecord(context: RouterContext, call: Call, outcome: CallOutcome): void {
  const { ledger } = context;
  const delivery = deliveryOf(call, outcome);
  const open = call.journalEntry;
  if (delivery === 'unknown' && call.mayWrite && (open || !ledger.keepsAllWrites))
    reportMayHaveRun(context, call, open && ledger.idOf(open.number));
  if (!open) return;
  if (ledger.journal.isFailing) call.warn(`${call.name} could not be written to the ledger.`);
  ledger.journal.noticeTakeover();
  if (delivery === 'unknown' && !outcome.ok) {
    outcome.error.callId = ledger.idOf(open.number);
    ledger.moveToStore(open, (entry) => inDoubt(context, call, entry, outcome.error));
  } else if (open.isTakenOver) {
    ledger.moveToStore(open, (entry) => closed(entry, { state: delivery === 'answered' ? delivery : 'not-run' }));
  } else ledger.journal.end(open);
}

export function reportMayHaveRun({ ledger }: RouterContext, { server, name }: Call, id: string | undefined): void {
  ledger.news$.next({ type: 'may-have-run', server, name, id });
}

/** A request that its face withdraws, to make it again, counts as not sent. */
export function deliveryOf(call: Call, outcome: CallOutcome) {
  return outcome.ok ? 'answered' : call.face.isWithdrawn?.() ? 'not-sent' : outcome.error.delivery;
}

/** The entry of a call that has ended as `unknown`. The process that reads it may not know which secrets to hide. */
export function inDoubt({ observer }: RouterContext, call: Call, entry: Entry, given: CallError): Entry {
  const error = { ...given };
  hideSecrets(observer, error);
  return {
    ...entry,
    state: 'unknown',
    outcome: { ok: false, error },
    endedAt: Date.now(),
    // The call's deadline was paused while a person was being asked.
    landsBy: Math.max(entry.landsBy ?? 0, Date.now() + Math.min(call.deadline.msLeftForRetries, 2 ** 31)),
    tries: call.tries > 1 ? call.tries : undefined,
    task: call.task,
    // A call whose task is still running is not reported as one that may have run.
    reported: call.task && call.outlivesCaller && !call.cancelsTask ? entry.reported : true,
  };
}
