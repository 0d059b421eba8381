import type {
  FailedCalls,
  History,
  HistoryQuery,
  Outage,
  RecordedProcess,
  ResolvedCall,
} from '../../contract/history.js';
import type { CallError, ErrorCode } from '../../contract/outcome.js';
import type { Entry } from '../entry.js';
import { decodeLine, decodeLines } from './lines.js';
import type { MemorySink } from './memory-sink.js';
import { Recording } from './recording.js';
import type { FailedRecord, OutageRecord } from './records.js';

/** Rows that are alike become one, if they begin within this time. */
const MERGE_MS = 600_000;
/** These are the caller's or the rules' doing, whatever the server's state. */
const NOT_LOST: ErrorCode[] = ['unknown-tool', 'invalid-arguments', 'denied', 'tool-changed', 'internal'];

/** The one account of what happened: what each process recorded, and the ledger's entries that are or were unresolved. */
export function accountOf(
  logs: Recording[],
  everUnresolved: Entry[],
  dropped: History['dropped'],
  query: HistoryQuery,
): History {
  const { since = 0, server, caller, mayHaveRun } = query;
  const isWanted = (calls: Row) =>
    (server === undefined || calls.server === server) &&
    (caller === undefined || calls.caller === caller) &&
    (!mayHaveRun || (calls.delivery === 'unknown' && !calls.entry?.resolution));
  const account: History = { outages: [], calls: [], processes: [] };
  const resolved: ResolvedCall[] = [];

  for (const log of logs) {
    const process = processOf(log);
    const entries = everUnresolved.filter((entry) => entry.process === log.id);
    // An entry can be later than the last sign of life in the files.
    if (process.ending === 'killed')
      process.to = entries.reduce((to, { at, endedAt = at }) => Math.max(to, endedAt), process.to ?? 0);
    if ((process.to ?? Infinity) < since) continue;
    account.processes.push(process);
    // If the line about the process is damaged, a call too many is better than one too few.
    const cutOff = log.fate === 'killed' || !log.fate ? cutOffCalls(log) : [];
    const rows: Row[] = [...log.failed.values(), ...cutOff, ...entries.map((entry) => rowOf(entry, process))].filter(
      isWanted,
    );
    const outages = Array.from(log.outages.values(), (record) => outageOf(record, process));
    const outageIds = countIntoOutages(rows, outages, log);
    const shown = rows.filter(({ lastAt }) => lastAt >= since);
    for (const calls of joined(shown, outageIds, log.id, query)) account.calls.push(calls);
    for (const { entry } of shown) if (entry?.resolution) resolved.push(resolvedCallOf(entry));
    for (const outage of outages) {
      const isOfInterest =
        (outage.to ?? Infinity) >= since && (outage.lost > 0 || (caller === undefined && !mayHaveRun));
      if (isOfInterest && (server === undefined || outage.server === server)) account.outages.push(outage);
    }
  }
  account.outages.sort((a, b) => a.from - b.from);
  account.calls.sort((a, b) => a.at - b.at);
  account.processes.sort((a, b) => a.from - b.from);
  if (resolved.length > 0) account.resolved = resolved.sort((a, b) => a.at - b.at);
  return dropped && dropped.until >= since ? { ...account, dropped } : account;
}

export function accountInMemory(
  process: string,
  journal: string,
  sink: MemorySink,
  everUnresolved: Entry[],
  query: HistoryQuery,
): History {
  const { records } = decodeLines(journal, decodeLine);
  return accountOf(
    [new Recording(process).add([...records, ...sink.records], Date.now())],
    everUnresolved,
    sink.dropped,
    query,
  );
}

type Row = Omit<FailedRecord, 'type' | 'batch' | 'row'> & { isCutOff?: boolean; entry?: Entry };

const errorOf = ({ outcome }: Entry) => (outcome as { error: CallError }).error;

function rowOf(entry: Entry, process: RecordedProcess): Row {
  const { id, name, target, instance, caller, key, run, tries, endedAt } = entry;
  const at = endedAt ?? entry.at;
  const when = { at, lastAt: endedAt ?? process.to ?? at, isCutOff: endedAt === undefined };
  const how = { code: errorOf(entry).code, delivery: 'unknown', tries, detailId: id } as const;
  const durationMs = endedAt === undefined ? undefined : endedAt - entry.at;
  return { ...when, durationMs, name, server: target.server, instance, caller, key, run, ...how, count: 1, entry };
}

function resolvedCallOf({ id, name, target, at, caller, key, run, resolution }: Entry): ResolvedCall {
  const call = { id, name, server: target.server, at, resolution: resolution as ResolvedCall['resolution'] };
  return addDefined(call, { caller, key, run });
}

function addDefined<Target extends object>(target: Target, members: Record<string, unknown>): Target {
  for (const key in members) if (members[key] !== undefined) (target as Record<string, unknown>)[key] = members[key];
  return target;
}

function processOf({ id, process, firstAt, lastAliveAt, fate }: Recording): RecordedProcess {
  if (!process) return { id, command: 'unknown', from: Math.min(firstAt, lastAliveAt), to: lastAliveAt };
  const { command, pid, host, from, to = lastAliveAt } = process;
  return { id, command, pid, host, from, ...(fate !== 'running' && { to, ending: fate }) };
}

function outageOf(record: OutageRecord, process: RecordedProcess): Outage {
  const { id, server, instance, from, firstCause, lastCause, attempts, causes = [firstCause] } = record;
  const { to, ending } = record.to === undefined ? process : record;
  return {
    id,
    process: process.id,
    server,
    ...(instance !== undefined && { instance }),
    from,
    ...(to !== undefined && { to: Math.max(from, to), ending }),
    firstCause,
    lastCause,
    causes: causes.map((cause) => ({ cause, lost: 0, mayHaveRun: 0 })),
    attempts,
    lost: 0,
    mayHaveRun: 0,
  };
}

/** From before the ledger: the calls that were on their way when the process died. */
function cutOffCalls({ sent, lastAliveAt }: Recording): Row[] {
  return Array.from(sent.values(), (call) => ({
    ...call,
    lastAt: lastAliveAt,
    code: 'connection-lost',
    delivery: 'unknown',
    count: 1,
    isCutOff: true,
  }));
}

/** Counts each row into the outage that cost it, and into the cause that this had at the time. Returns the outages' ids. */
function countIntoOutages(rows: Row[], outages: Outage[], log: Recording): Map<Row, string> {
  const ids = new Map<Row, string>();
  if (outages.length === 0) return ids;
  const byConnection = new Map<string, Outage[]>();
  const connectionOf = ({ server, instance }: Outage | Row) => `${server}\0${instance}`;
  for (const outage of outages.sort((a, b) => a.from - b.from)) {
    const others = byConnection.get(connectionOf(outage));
    if (others) others.push(outage);
    else byConnection.set(connectionOf(outage), [outage]);
  }
  for (const row of rows) {
    const outage = outageBehind(row, byConnection.get(connectionOf(row)) ?? []);
    if (!outage) continue;
    ids.set(row, outage.id);
    const [, index = 0] = log.outages.get(outage.id)?.changes?.findLast(([at]) => at <= row.lastAt) ?? [];
    for (const cost of [outage, outage.causes[index]]) {
      if (cost) cost.lost += row.count;
      if (cost && row.delivery === 'unknown' && !row.entry?.resolution) cost.mayHaveRun += row.count;
    }
  }
  return ids;
}

/** Joins the rows that are alike and have the same cause. */
function joined(rows: Row[], outageIds: Map<Row, string>, process: string, query: HistoryQuery): FailedCalls[] {
  const merged: FailedCalls[] = [];
  const latest = new Map<string, FailedCalls>();
  for (const row of rows.sort((a, b) => a.at - b.at)) {
    const {
      at,
      lastAt,
      name,
      server,
      instance,
      caller,
      code,
      delivery,
      count,
      key,
      run,
      tries,
      durationMs,
      detailId,
      entry,
    } = row;
    if (entry?.resolution) continue;
    const outage = outageIds.get(row);
    const cause = entry ? errorOf(entry).message : detailId;
    const kind = [name, server, instance, caller, code, delivery, key, run, tries, outage, cause].join('\0');
    const alike = latest.get(kind);
    if (alike && at - alike.at < MERGE_MS) {
      alike.count += count;
      alike.lastAt = Math.max(alike.lastAt, lastAt);
      if (durationMs !== undefined) alike.durationMs = Math.max(alike.durationMs ?? 0, durationMs);
      if (entry) alike.callIds?.push(entry.id);
      continue;
    }
    const calls: FailedCalls = { process, at, lastAt, name, server, code, delivery, count };
    addDefined(calls, { instance, caller, key, run, tries, durationMs, outage, detailId });
    if (entry) addDefined(calls, { callIds: [entry.id], details: query.details ? { message: cause } : undefined });
    latest.set(kind, calls);
    merged.push(calls);
  }
  return merged;
}

/** `outages` are those of the row's connection, in order. */
function outageBehind({ at, lastAt, code, delivery, isCutOff }: Row, outages: Outage[]): Outage | undefined {
  if (NOT_LOST.includes(code)) return undefined;
  // A row that only ends as an outage begins is from before it.
  const latest = Math.max(at, lastAt - 1);
  let [low, high] = [0, outages.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if ((outages[middle] as Outage).from <= latest) low = middle + 1;
    else high = middle;
  }
  const outage = outages[low - 1];
  if (!outage || at > (outage.to ?? Infinity)) return undefined;
  // A call that was still under way when the outage ended was not lost to it.
  if (isCutOff && outage.ending !== 'killed') return undefined;
  // An answer is a loss only where the outage is one of useless answers.
  return delivery !== 'answered' || (code === 'server-error' && outage.firstCause.kind === 'protocol')
    ? outage
    : undefined;
}
