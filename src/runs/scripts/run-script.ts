import { hash, randomBytes, randomUUID } from 'node:crypto';
import { z } from 'zod';
import type { Encoded, Start } from '../../../workers/script-messages.js';
import { owns } from '../../config/namespace.js';
import { isTrustedAs } from '../../config/rules/annotations.js';
import { EVERYTHING } from '../../config/rules/scope.js';
import type { ScriptLimits } from '../../config/spec.js';
import { type Caller, ownerOf, personOf } from '../../contract/caller.js';
import { internalsOf } from '../../contract/internals.js';
import type { ToolEntry } from '../../contract/registry.js';
import type { View } from '../../contract/view.js';
import { type Parts, partsOf } from '../../operations/parts.js';
import { parseJson, stringifyJson } from '../../text/exact-json.js';
import { fingerprintOf } from '../../text/json.js';
import { messageOf, printable } from '../../text/printable.js';
import { countCalls } from '../progress.js';
import type { RunRecord } from '../records.js';
import type { Run } from '../run.js';
import { type NewRun, runsOf } from '../runs.js';
import { type RunCall, RunFailure, RunNotFound, type RunSummary, type RunWait } from '../types.js';
import { whenAnyIsThere } from '../waits.js';
import { ABORTED, type Ending, execute } from './execute.js';
import { hostOf, type RunningScript } from './host.js';
import { limitsOf } from './limits.js';
import { Program } from './program.js';
import { identityOfTarget, ScriptRequests } from './requests.js';
import { Sender } from './sender.js';
import type { ScriptOptions, ScriptResult } from './types.js';
import { encode } from './values.js';

const MAX_ID_LENGTH = 256;

/** `code` and `input` are hashes. */
const startSchema = z.object({ code: z.string(), input: z.string(), seed: z.string(), language: z.literal([1, 2]) });
/** `input` is JSON. `isNarrowed`: its view hid some tools or wrapped `call`, so no other view should go on with it. */
const sourceSchema = z.object({ code: z.string(), input: z.string().optional(), isNarrowed: z.boolean() });

/** What the package's own callers add. */
export interface FaceScriptOptions extends ScriptOptions {
  /** Who the face calls for, if not for the view's own caller. */
  asCaller?: Caller;
  /** Fails if the id is not on record. */
  onlyResumes?: boolean;
  /** Its run, if the caller holds that already. It is released when the first attempt ends. */
  opened?: Run;
  /** Nobody will retry it, so it expires after a failure too. */
  isDisposable?: boolean;
  /** It is a check of ours: it is not listed, and does not count against its caller's share. */
  isInternal?: boolean;
  /** Hears each line once, as it comes. A resumed run's first lines are those that it replays. */
  onLog?(line: string): void;
  onCall?(call: RunCall): void;
  /** With `wait`, each time that the run goes to sleep. */
  onWait?(waitsFor: RunWait[]): void;
}

interface Attempt {
  view: View;
  parts: Parts;
  caller: Caller;
  options: FaceScriptOptions;
  input: Encoded | undefined;
  limits: ScriptLimits;
}

export async function runScript(view: View, given: FaceScriptOptions): Promise<ScriptResult> {
  const parts = partsOf(view);
  const { input } = checkOptions(given);
  const limits = limitsOf(parts.config, given.limits);
  const caller = given.asCaller ?? internalsOf(view).caller;
  let options = { ...given, id: given.id ?? (given.wait ? randomUUID() : undefined) };
  for (let told: string[] = []; ; ) {
    let line = 0;
    const onLog = (text: string) => told[line++] === text || given.onLog?.(text);
    const { isReopened, retry, targets, ...result } = await attempt({
      view,
      parts,
      caller,
      input,
      limits,
      options: { ...options, onLog },
    });
    if (!isReopened && !(given.wait && result.waitsFor)) return result;
    told = result.logs;
    // If it is removed meanwhile, it must not begin afresh.
    options = { ...options, onlyResumes: true, opened: undefined };
    if (!result.waitsFor) continue;
    given.onWait?.(result.waitsFor);
    const stop = hostOf(parts).stopSignal(given.signal);
    try {
      await whenAnyIsThere(view, result.waitsFor, stop.signal);
    } catch {
      return { ...ABORTED, logs: result.logs, calls: result.calls };
    } finally {
      stop.dispose();
    }
  }
}

/** Goes on with a script's run, from the code and input that it began with. Nothing, if its record does not hold them. */
export async function resumeScript(
  view: View,
  record: RunRecord,
  options?: Omit<FaceScriptOptions, 'code' | 'input' | 'id'>,
) {
  const { data: source } = sourceSchema.safeParse(record.source);
  if (record.kind !== 'script' || !source) return undefined;
  const input = source.input === undefined ? undefined : parseJson(source.input);
  return runScript(view, { ...options, code: source.code, input, id: record.id, onlyResumes: true });
}

/** Whether this caller may go on with a run that it did not begin, which must not let the run do more than it could. */
export function mayTakeUp({ caller, source, group }: RunRecord, { id }: Caller): boolean {
  return (
    group === undefined &&
    personOf(caller) === personOf(id) &&
    sourceSchema.safeParse(source).data?.isNarrowed === false
  );
}

/** Runs a script that sees only the tools which are trusted to read. */
export function runReadOnly(
  view: View,
  options: Pick<ScriptOptions, 'code' | 'input' | 'signal'>,
): Promise<ScriptResult> {
  const parts = partsOf(view);
  const { caller } = internalsOf(view);
  const reads = (tool: ToolEntry) =>
    isTrustedAs(
      'readOnlyHint',
      tool,
      parts.config.servers.find(({ name }) => name === tool.server),
    );
  const { scope: whole } = caller;
  const scope: Caller['scope'] = {
    hasTool: (tool) => whole.hasTool(tool) && reads(tool),
    hasOwn: () => false,
    touches: (server) => whole.touches(server),
    hasWhole: () => false,
  };
  return runScript(view, { ...options, asCaller: { ...caller, scope }, isInternal: true });
}

async function attempt(setting: Attempt): Promise<ScriptResult & Ending> {
  const { parts, caller, options, input, limits } = setting;
  let admitted: RunningScript | undefined;
  let run: Run | undefined;
  try {
    admitted = hostOf(parts).admit(options.isInternal ? `internal ${caller.id}` : caller.id, options.signal);
    admitted.signal.throwIfAborted();
    if (Math.max(Buffer.byteLength(options.code), Buffer.byteLength(input?.json ?? '')) > limits.maxMessageBytes) {
      throw new RunFailure(
        `The script's code or input is over ${limits.maxMessageBytes} bytes (scripts.maxMessageBytes).`,
      );
    }
    const seed = newSeed();
    if (options.id !== undefined) run = options.opened ?? (await openRun(setting, options.id, seed, admitted.signal));
    await run?.load();
    const began = run ? { ...(await checkResume(setting, run, admitted.signal)), at: run.record.startedAt } : undefined;
    if (run?.record.status !== 'done') await run?.begin();
    const start = { seed, at: Date.now(), language: 2 as const, ...began, code: options.code, input, limits };
    return await runAdmitted(setting, run, admitted, start);
  } catch (error) {
    const notStarted = error instanceof RunNotFound ? 'not-found' : 'refused';
    return { ...endingAfter(error, parts, admitted), notStarted, logs: [], calls: [] };
  } finally {
    await run?.release();
    admitted?.leave();
  }
}

async function runAdmitted(setting: Attempt, run: Run | undefined, admitted: RunningScript, start: Start) {
  const { view, parts, caller, options, limits } = setting;
  const id = options.id ?? randomUUID();
  const sender = new Sender(view, { run: run?.caller ?? { id, ttlMs: 0 }, caller: options.asCaller });
  const requests = new ScriptRequests(sender, limits, run, (call) => options.onCall?.(call));
  const listed: RunSummary = {
    id,
    caller: ownerOf(caller.id),
    status: 'running',
    durable: false,
    startedAt: start.at,
    updatedAt: start.at,
    calls: [],
  };
  const listing = { summary: () => ({ ...listed, calls: countCalls(requests.calls) }) };
  if (!run && !options.isInternal) runsOf(parts).remember(listing);

  const logs: string[] = [];
  const log = (line: string) => {
    logs.push(line);
    options.onLog?.(line);
  };
  const newProgram = () => new Program(start, hostOf(parts).threads, admitted);
  // A trigger's run goes on by itself, so trouble with the store only interrupts it.
  const orFailure = (error: unknown): Ending =>
    run?.record.group !== undefined && !(error instanceof RunFailure) ? ABORTED : endingAfter(error, parts, admitted);
  let ending = await execute({ newProgram, requests, run, log, signal: admitted.signal }).catch(orFailure);
  const { calls } = requests;
  const { status, error, waitsFor, targets, retry } = ending;
  try {
    const isGivenUp = status === 'failed' && options.isDisposable && !ending.isReopened;
    const end = { status, error: error?.message, waitsFor, targets, retry, calls: countCalls(calls), isGivenUp };
    if (run?.record.status !== 'done') await run?.end(end);
  } catch (problem) {
    // The work is whole, and its steps would give the same end again.
    if (status === 'done' && !(problem instanceof RunFailure))
      parts.observer.warn(`The end of the run "${id}" is not stored: ${messageOf(problem)}`);
    else if (status !== 'failed') ending = orFailure(problem);
  }
  listing.summary = summaryOnceEnded({
    ...listing.summary(),
    status,
    error: error && parts.observer.redact(error.message),
    updatedAt: Date.now(),
  });
  return { ...ending, logs, calls };
}

/** A function of its own, so that it keeps nothing else of the run in memory. */
function summaryOnceEnded(summary: RunSummary): () => RunSummary {
  return () => summary;
}

function openRun({ view, parts, caller, options, limits }: Attempt, id: string, seed: string, signal: AbortSignal) {
  const fresh = options.onlyResumes ? undefined : { ...newScriptRun(view, options, seed), keepMs: limits.ttlMs };
  return runsOf(parts).open(caller.id, id, fresh, signal);
}

/** What a script's run begins with. */
export function newScriptRun(view: View, options: FaceScriptOptions, seed = newSeed()): Omit<NewRun, 'keepMs'> {
  const { caller: own, original } = internalsOf(view);
  const { code, input, asCaller = own } = options;
  const isNarrowed = view.call !== original.call || own.scope !== EVERYTHING || asCaller.scope !== EVERYTHING;
  return {
    kind: 'script',
    start: { ...hashesOf(options), seed, language: 2 },
    source: { code, input: input === undefined ? undefined : stringifyJson(input), isNarrowed },
  };
}

const newSeed = () => randomBytes(16).toString('hex');

/** It must be the same script. The record holds results, so the caller must still be allowed each tool that they came from. */
async function checkResume({ view, parts, caller, options }: Attempt, { record, progress }: Run, signal: AbortSignal) {
  if (record.startedAt < (await parts.router.callerSince(caller.id))) {
    throw new RunFailure(
      `The run "${record.id}" is that of an earlier client of this name. Check what it did before you repeat it.`,
    );
  }
  const { data: start } = startSchema.safeParse(record.kind === 'script' && record.start);
  const hashes = hashesOf(options);
  const changed = (['code', 'input'] as const).find((part) => start?.[part] !== hashes[part]);
  if (changed || !start) {
    throw new RunFailure(`The run "${record.id}" was started with other ${changed}. Use a new id, or remove that run.`);
  }
  const used = progress.steps
    .flatMap(({ settled }) => settled)
    .flatMap(({ call, target }) => (call && target ? { name: call.name, target } : []));
  const isForeign = record.namespace && !owns(parts.config.namespace, record.namespace.id, record.namespace.path);
  // Within a namespace, mending the entry of a server that the run only waits for must let it go on.
  const targets = [...used, ...((isForeign && record.targets) || [])];
  for (const { name, target } of new Map(targets.map((it) => [it.name + identityOfTarget(it.target), it])).values()) {
    const refusal = await internalsOf(view).refusalOfReplay(name, target, { signal, face: { caller } });
    if (!refusal) continue;
    const why = refusal.message.replace(/ The call (did not|may have) run\./, '');
    throw new RunFailure(
      `The run "${record.id}" has used ${name}, and cannot be replayed now (${refusal.code}). ${why}`,
    );
  }
  return { seed: start.seed, language: start.language };
}

function hashesOf({ code, input }: ScriptOptions) {
  return { code: hash('sha256', code), input: fingerprintOf({ input }) };
}

function endingAfter(error: unknown, { observer }: Parts, admitted: RunningScript | undefined): Ending {
  if (admitted?.signal.aborted) return ABORTED;
  const message = error instanceof RunFailure ? error.message : `The run cannot be kept: ${messageOf(error)}`;
  return { status: 'failed', error: { message: observer.redact(message) } };
}

/** Gives the input as the sandbox takes it, since only writing it out shows whether it is JSON. */
export function checkOptions(options: ScriptOptions): { input?: Encoded } {
  if (typeof options?.code !== 'string') throw new TypeError('A script needs "code", as a string.');
  if (options.id !== undefined) checkId(options.id);
  if (options.input === undefined) return {};
  try {
    const input = encode(options.input);
    if (input.json === undefined) throw new Error(`it is a ${typeof options.input}`);
    return { input };
  } catch (error) {
    throw new TypeError(`The "input" of a script must be JSON: ${messageOf(error)}`);
  }
}

function checkId(id: unknown): void {
  if (typeof id === 'string' && id.length > 0 && id.length <= MAX_ID_LENGTH && printable(id) === id) return;
  throw new TypeError(`The "id" of a run must be a line of 1 to ${MAX_ID_LENGTH} characters.`);
}
