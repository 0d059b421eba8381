import type { LostCalls, ServerView, Span } from '../../wire.js';

/** A lost connection may end its calls a moment before the state changes. */
const SLACK_MS = 1000;
/** A frozen server is found out by a probe, after its calls have begun to time out. */
const FREEZE_MS = 60_000;

export interface Outage {
  server: string;
  from: number;
  /** Missing while it lasts. */
  to?: number;
  /** The record ends before the server was ready again. */
  isCutShort?: boolean;
  /** What began it. The attempts that follow may fail for another reason. */
  first: Span;
  /** The last span that says why. */
  cause: Span;
  attempts: number;
  lost: LostCalls[];
}

/** The stretches from a failure until the server could be used again, oldest first. */
export function outagesOf({ name, spans, lost }: Pick<ServerView, 'name' | 'spans' | 'lost'>): Outage[] {
  const outages: Outage[] = [];
  let open: Outage | undefined;
  for (const span of spans) {
    const isFault = span.state === 'failed' || span.state === 'authenticating';
    if (span.from !== open?.to) open = undefined;
    if (open && !isFault && span.state !== 'connecting') {
      open.isCutShort = span.state === 'stopped';
      open = undefined;
    }
    if (!open && isFault) {
      open = { server: name, from: span.from, isCutShort: true, first: span, cause: span, attempts: 0, lost: [] };
      outages.push(open);
    }
    if (!open) continue;
    open.to = span.to;
    if (isFault && span.reason) open.cause = { ...span, stderr: span.stderr ?? open.cause.stderr };
    if (span.state === 'failed') open.attempts += span.attempts ?? 1;
  }
  for (const calls of lost) {
    const lead = calls.code === 'timeout' ? FREEZE_MS : SLACK_MS;
    const during = outages.findLast(({ from, to = Infinity }) => calls.at >= from && calls.at <= to);
    (during ?? outages.find(({ from }) => calls.at < from && calls.at >= from - lead))?.lost.push(calls);
  }
  // Renewing a token is routine, unless it takes long or costs a call.
  return outages.filter(({ attempts, lost, from, to = Infinity }) => attempts + lost.length > 0 || to - from > 5000);
}

export const sumOf = (lost: LostCalls[]) => lost.reduce((sum, { count }) => sum + count, 0);
export const mayHaveRun = (lost: LostCalls[]) => sumOf(lost.filter(({ delivery }) => delivery === 'unknown'));

/** One server's outages of one cause. */
export interface Trouble {
  key: string;
  latest: Outage;
  outages: Outage[];
  lost: LostCalls[];
}

/** What cost most comes first, then the newest. */
export function troublesOf(servers: ServerView[], since: number): Trouble[] {
  const troubles = new Map<string, Trouble>();
  for (const outage of servers.flatMap(outagesOf).filter(({ to = Infinity }) => to >= since)) {
    const key = JSON.stringify([outage.server, outage.cause.reason]);
    const { outages = [], lost = [] } = troubles.get(key) ?? {};
    troubles.set(key, { key, latest: outage, outages: [...outages, outage], lost: [...lost, ...outage.lost] });
  }
  return [...troubles.values()].sort((a, b) => sumOf(b.lost) - sumOf(a.lost) || b.latest.from - a.latest.from);
}
