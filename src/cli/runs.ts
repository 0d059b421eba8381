import { loadSafely } from '../process/lazy.js';
import { waitInWords } from '../runs/scripts/report.js';
import type { RunCall, RunDetail, RunSummary } from '../runs/types.js';
import { DELIVERY_WORDS } from '../text/history-words.js';
import { formatDuration } from '../text/printable.js';
import type { SourceFlags } from './running.js';
import { withTarget } from './source.js';
import { print, printJson, printTable, UsageError } from './terminal.js';

type RunsFlags = SourceFlags & { caller?: string; wait?: boolean };

export async function runs(verb: string | undefined, id: string | undefined, flags: RunsFlags): Promise<void> {
  if (verb === 'retry' && id !== undefined) return (await loadSafely(() => import('./run.js'))).retry(id, flags);
  if (verb !== undefined && (!['show', 'remove'].includes(verb) || id === undefined))
    throw new UsageError('Use "signalbox runs" alone, or with "show ID", "retry ID" or "remove ID".');
  return withTarget(flags, { startsNoServer: true }, async ({ perform }) => {
    if (id === undefined) return void printRuns((await perform('runs.list', { caller: flags.caller })).runs, flags);
    if (verb === 'show')
      return void printDetails(id, (await perform('runs.get', { id, caller: flags.caller })).runs, flags);
    const { caller = 'cli' } = flags;
    const { removed } = await perform('runs.remove', { caller, id });
    if (!removed) throw new Error(`The caller ${caller} has no run "${id}". For another caller's, add --caller.`);
    if (flags.json) printJson({ id, caller });
    else print('Removed. The id now starts afresh, so its writes can run again.');
    return 0;
  });
}

function printRuns(all: RunSummary[], { json }: SourceFlags): void {
  if (json) printJson({ runs: all });
  else if (all.length === 0) print('No run is on record.');
  else printTable(['RUN', 'CALLER', 'STATUS', 'STARTED', 'CALLS', 'MAY HAVE RUN', 'WHY'], all.map(rowOf));
}

/** Each caller may have a run of this id. */
function printDetails(id: string, found: RunDetail[], flags: SourceFlags): void {
  if (found.length === 0) throw new Error(`There is no run "${id}". "signalbox runs" lists them.`);
  printRuns(found, flags);
  for (const { caller, callsInOrder = [] } of flags.json ? [] : found) {
    if (callsInOrder.length === 0) continue;
    print('');
    printTable(
      ['CALL', 'TOOL', 'OUTCOME', 'CALLER'],
      callsInOrder.map((call) => [...callRowOf(call), caller]),
    );
  }
}

function callRowOf({ number, name, ok, delivery, callId }: RunCall): string[] {
  const failure = delivery === 'answered' ? 'failed' : DELIVERY_WORDS[delivery];
  return [`#${number}`, name, ok ? 'ok' : callId ? `${failure} (${callId})` : failure];
}

function rowOf({ id, caller, status, startedAt, calls, waitsFor, config, error = '' }: RunSummary): string[] {
  const total = String(calls.reduce((sum, { count }) => sum + count, 0));
  const unknown = calls
    .filter(({ delivery }) => delivery === 'unknown')
    .map(({ name, numbers }) => `#${numbers} ${name}`);
  const why = [waitsFor?.map(waitInWords).join('; ') || error, config && `(under ${config})`].filter(Boolean).join(' ');
  return [id, caller, status, `${formatDuration(Date.now() - startedAt)} ago`, total, unknown.join(', ') || '0', why];
}
