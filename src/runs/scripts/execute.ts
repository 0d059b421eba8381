import { addAbortListener } from 'node:events';
import type { End, Report } from '../../../workers/script-messages.js';
import { DRAINING } from '../../contract/face.js';
import { parseJson } from '../../text/exact-json.js';
import { rewound } from '../progress.js';
import type { Rewind, RunStep } from '../records.js';
import { type AttemptEnd, type Run, takenOver } from '../run.js';
import { RunFailure } from '../types.js';
import type { Program } from './program.js';
import type { FailedScriptCall, ScriptRequests } from './requests.js';
import { sleepUntil } from './timers.js';
import type { ScriptResult } from './types.js';

export interface Ending
  extends Pick<ScriptResult, 'status' | 'value' | 'error' | 'waitsFor'>,
    Pick<AttemptEnd, 'retry' | 'targets'> {
  /** A call that an earlier attempt failed on has been opened again, so another attempt should follow at once. */
  isReopened?: true;
}

export interface Execution {
  newProgram(): Program;
  requests: ScriptRequests;
  /** Only a durable run has one. */
  run: Run | undefined;
  log(line: string): void;
  signal: AbortSignal;
}

type Failure = Exclude<End, { kind: 'returned' }>;

export const ABORTED: Ending = { status: 'aborted', error: { message: 'The run was stopped.' } };

/** Takes a script from its start, or from the end of its record, as far as it goes. No call is running afterwards. */
export async function execute(execution: Execution): Promise<Ending> {
  const { requests, run, signal } = execution;
  const program = execution.newProgram();
  const listeners = [
    addAbortListener(signal, () => requests.cancel(signal.reason)),
    run && addAbortListener(run.signal, () => requests.cancel(DRAINING)),
  ];
  try {
    return await advance(execution, program);
  } finally {
    await requests.finish(false);
    for (const listener of listeners) listener?.[Symbol.dispose]();
    program.close();
  }
}

async function advance(execution: Execution, program: Program): Promise<Ending> {
  const { requests, run, log, signal } = execution;
  const steps = [...(run?.progress.steps ?? [])];
  let report = await replay(execution, program, steps);
  let lastStep: RunStep | undefined;
  while (!report.end) {
    // A timer that lost a race should not hold up the end. So it fires early, and is waited for only if it leads to anything.
    const early = report.hasReturned ? requests.takeLoneTimer() : undefined;
    const settled = early?.settled ?? (await requests.next());
    if (signal.aborted || requests.isClosed) return ABORTED;
    if (run?.signal.aborted) throw takenOver(run.record);
    if (settled.length === 0) return stuck(requests);
    const isLone = requests.isLone(settled);
    const at = early?.at ?? Date.now();
    report = await program.advance([{ at, settled }]);
    await requests.whenStored();
    if (early && report.requests.length + report.logs.length > 0) await sleepUntil(at, signal);
    requests.add(report);
    const step = { at, settled, issued: requests.issued, digest: report.digest };
    if (report.end) lastStep = step;
    else {
      steps.push(step);
      // Its key gives the same outcome again, so the script would do the same, unless it has looked at the time.
      await (isLone && requests.isReplayable(settled) && !report.hasReadClock && report.requests.length === 1
        ? run?.defer(step)
        : run?.append(step));
    }
    report.logs.forEach(log);
  }
  const { end } = report;
  if (end.kind !== 'returned') return fail(execution, end, { steps, lastStep, endedAt: report.steps - 1 });

  if (lastStep) await run?.append(lastStep);
  // Only a script of language 1 can have calls left.
  await finish(execution, run?.record.status !== 'done', report.digest);
  if (requests.held.size > 0) return stuck(requests);
  if (requests.calls.some(({ delivery }) => delivery !== 'answered') && (signal.aborted || requests.isClosed))
    return ABORTED;
  return end.json === undefined ? { status: 'done' } : { status: 'done', value: parseJson(end.json) };
}

async function replay({ requests, run, log }: Execution, program: Program, steps: RunStep[]): Promise<Report> {
  const report = await program.advance(steps);
  report.logs.forEach(log);
  if (steps.length > 0 && report.end?.kind !== 'stopped' && report.digest !== steps.at(-1)?.digest) {
    throw new RunFailure(
      'The script did not replay as it first ran, so it cannot go on. Its time zone, or the version of Signalbox, may have changed.',
    );
  }
  requests.add(report);
  if (run && steps.length === 0 && !report.end && report.requests.length > 1) {
    // It tells whoever lists the run how far to look for its calls in the ledger.
    const first = { at: run.record.startedAt, settled: [], issued: requests.issued, digest: report.digest };
    await program.advance([first]);
    await run.append(first);
    steps.push(first);
  }
  return report;
}

/** Lets the calls that are under way end, and records them. */
async function finish({ requests, run, signal }: Execution, sendsQueued: boolean, digest: string): Promise<void> {
  const settled = await requests.finish(sendsQueued);
  if (settled.length > 0 && !signal.aborted && !requests.isClosed)
    await run?.append({ at: Date.now(), settled, digest });
}

interface FailedAt {
  steps: RunStep[];
  /** The step that ended the script, if that is new and so not stored yet. */
  lastStep: RunStep | undefined;
  /** Its index, or -1 if the script failed before its first step. */
  endedAt: number;
}

/**
 * A failure that may be different next time is kept out of the record: one on a limit, on a call that was not sent, or
 * on an unresolved call that the script did not catch. The keys still keep that step's writes from being repeated.
 */
async function fail(execution: Execution, end: Failure, failedAt: FailedAt): Promise<Ending> {
  const { run, requests } = execution;
  const { steps, lastStep } = failedAt;
  const failure = { status: 'failed', error: end.error as ScriptResult['error'] } as const;
  if (!run || end.kind === 'stopped') return failure;

  const rewind = await rewindFor(execution, end, failedAt);
  const settled = [...steps, ...(lastStep ? [lastStep] : [])].flatMap((step) => step.settled);
  const delivery = settled.find(({ id }) => id === rewind?.reopen)?.call?.delivery;
  if (rewind && (delivery === 'not-sent' || (delivery === 'unknown' && end.call === rewind.reopen))) {
    if (!lastStep?.settled.some(({ id }) => id === rewind.reopen)) await run.rewind(rewind);
    const failed = requests.failed.get(rewind.reopen);
    if (!failed) return { ...failure, isReopened: true };
    const error = {
      ...(failure.error as Required<Ending>['error']),
      ...(failed.error.callId && { callId: failed.error.callId }),
    };
    return failed.wait ? waiting([failed, ...requests.held.values()], error) : { ...failure, error };
  }
  if (lastStep) {
    await run.append(lastStep);
    await finish(execution, false, lastStep.digest);
  }
  return { ...failure, retry: rewind ?? 'never' };
}

/** How to open the call that the script failed on, unless it has made other calls because of that failure. */
async function rewindFor({ newProgram }: Execution, end: Failure, { steps, lastStep, endedAt }: FailedAt) {
  const { settled = [] } = lastStep ?? steps[endedAt] ?? {};
  // A script may throw an error of its own in place of the call's.
  const failedCalls = settled.filter(({ call }) => call?.ok === false);
  const reopen = end.call ?? (failedCalls.find(({ call }) => call?.delivery === 'not-sent') ?? failedCalls[0])?.id;
  if (reopen === undefined || endedAt < 0) return undefined;
  const rewind: Rewind = { keep: endedAt, reopen };
  if (settled.some(({ id }) => id === reopen)) return rewind;
  const kept = rewound(steps, rewind);
  const trial = newProgram();
  const report = await trial.advance(kept).finally(() => trial.close());
  return !report.end && report.digest === kept.at(-1)?.digest ? rewind : undefined;
}

function stuck({ held }: ScriptRequests): Ending {
  const calls = [...held.values()];
  const refused = calls.find(({ wait }) => !wait);
  if (refused) return { status: 'failed', error: errorOf(refused) };
  if (calls[0]) return waiting(calls, errorOf(calls[0]));
  const error = { message: 'The script waits for a promise that nothing is left to settle.' };
  return { status: 'failed', error, retry: 'never' };
}

function waiting(calls: FailedScriptCall[], error: Ending['error']): Ending {
  const waitsFor = calls.flatMap(({ wait }) => wait ?? []);
  return { status: 'waiting', error, waitsFor, targets: calls.flatMap(({ target }) => target ?? []) };
}

function errorOf({ error: { message, code, delivery } }: FailedScriptCall): Ending['error'] {
  return { message, code, delivery };
}
