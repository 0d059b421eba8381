import { load } from '../config/load.js';
import { suggestion } from '../config/near-miss.js';
import { resolveConfig } from '../config/resolve.js';
import { describePending } from '../config/scopes/describe.js';
import { defaultStateDir, openStore } from '../store/open.js';
import { labelIn, serverLabel } from '../text/names.js';
import type { Flags } from './flags.js';
import { tellWarning } from './load.js';
import { describeReview, projectReviews, type Review, review, toolReviews } from './review.js';
import { hasTerminal, print, printJson, tell, UsageError } from './terminal.js';

export interface ApproveFlags extends Flags {
  rules?: boolean;
  hooks?: boolean;
  settings?: boolean;
  yes?: boolean;
}

export async function approve(names: string[], flags: ApproveFlags): Promise<void> {
  const { config, servers: rows, approvals, warnings } = await load({ file: flags.config });
  const aboutPending = new Set(approvals.pending.map(describePending));
  for (const warning of warnings) if (!aboutPending.has(warning)) tellWarning(warning);
  const known = rows.map(({ name }) => name);
  const unknown = names.find(
    (name) => !known.some((server) => server === name || serverLabel(server) === labelIn(name)),
  );
  if (unknown !== undefined) throw new UsageError(`There is no server "${unknown}".${suggestion(unknown, known)}`);

  const { servers, store: url } = resolveConfig(config);
  const store = openStore({ stateDir: defaultStateDir(), url, warn: tellWarning });
  try {
    const pinned = servers.filter(({ settings }) => settings.pin);
    const waiting = [...projectReviews(approvals, approvals.pending), ...(await toolReviews(store, pinned))];
    await settle(waiting, names, flags);
  } finally {
    await store.close();
  }
}

async function settle(waiting: Review[], names: string[], flags: ApproveFlags): Promise<void> {
  const kinds = [flags.rules && 'rules', flags.hooks && 'hook', flags.settings && 'settings'].filter(Boolean);
  const hasChoice = names.length + kinds.length > 0;
  const isChosen = ({ kind, name, server }: Review) =>
    kinds.includes(kind) || names.some((given) => given === name || given === server);
  const chosen = hasChoice ? waiting.filter(isChosen) : waiting;

  if (flags.json) return printJson({ pending: chosen.map(({ title: _, ...shown }) => shown) });
  if (chosen.length === 0) return tell(`Nothing${hasChoice ? ' of that' : ''} waits for approval.`);
  if (!hasChoice && !flags.yes && !hasTerminal()) {
    for (const item of chosen) print(describeReview(item));
    throw new UsageError(
      'Nothing was approved, since nobody can be asked. Name what to approve, or add --yes for all.',
    );
  }
  const ask = !flags.yes && hasTerminal();
  const accepted = await review(chosen, { ask, show: ask ? tell : print });
  tell(`Approved ${accepted} of ${chosen.length}.`);
  if (accepted < chosen.length) process.exitCode = 1;
}
