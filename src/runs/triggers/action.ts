import type { TriggerEvent } from '../../contract/triggers.js';
import { printable } from '../../text/printable.js';
import type { Run } from '../run.js';
import type { NewRun } from '../runs.js';
import { waitInWords } from '../scripts/report.js';
import type { RunEnding, RunWait } from '../types.js';

export interface Attempted {
  status: RunEnding;
  waitsFor?: RunWait[];
  error?: { message: string };
}

/** What a trigger does with an event: a script, an agent or a program's handler. */
export interface Action {
  /** All that a run needs to go on with this event, in any process. Rejects if the action is not there. */
  begin(event: TriggerEvent): Promise<Pick<NewRun, 'kind' | 'start' | 'source'>>;
  /** Takes a run as far as it goes, and stores how it has ended. Nothing, for a kind of run that it does not know. */
  proceed(run: Run, signal: AbortSignal): Promise<Attempted | undefined>;
}

export type RunLog = (run: string, line: string) => void;

/** The same action, which says when a run is done or has to wait. A failure is a warning of its own. */
export function logged({ begin, proceed }: Action, log: RunLog): Action {
  return {
    begin,
    async proceed(run, signal) {
      const attempted = await proceed(run, signal);
      const { status, waitsFor = [] } = attempted ?? {};
      if (status === 'done') log(run.record.id, 'done');
      if (status === 'waiting') log(run.record.id, printable(`waiting: ${waitsFor.map(waitInWords).join('; ')}`));
      return attempted;
    },
  };
}
