import type { ErrorCode } from '../contract/outcome.js';
import type { Run } from '../observe/history/files.js';
import type { FailedCalls, HistoryRecord, Transition } from '../observe/history/records.js';
import type { LostCalls, Span } from './wire.js';

const MAX_SPANS = 400;
const MAX_LOST = 300;
const MERGE_WITHIN_MS = 600_000;
/** A shorter refresh is left out, or a chatty server would push its own outages off the timeline. */
const NOTABLE_REFRESH_MS = 1000;
const LOSSES: ErrorCode[] = ['unavailable', 'auth-required', 'connection-lost', 'timeout', 'http-error', 'closed'];

/** One server's past. A change replaces `spans` or `lost`, so a reader can tell it by identity. */
export class Lane {
  spans: Span[] = [];
  lost: LostCalls[] = [];
  #readyAt = 0;

  add(record: HistoryRecord): void {
    if (record.type === 'transition') this.#enter(record);
    else if (LOSSES.includes(record.code)) this.#lose(record);
  }

  /** Puts what earlier runs recorded before what this lane has seen itself. */
  prepend(earlier: Lane[]): void {
    const start = this.spans[0]?.from ?? Date.now();
    const spans = earlier.flatMap((lane) => lane.spans).filter(({ from }) => from < start);
    const lost = earlier.flatMap((lane) => lane.lost).filter(({ at }) => at < start);
    const ended = spans.map((span) => ({ ...span, to: Math.min(span.to ?? start, start) }));
    this.spans = [...ended.sort((a, b) => a.from - b.from), ...this.spans].slice(-MAX_SPANS);
    this.lost = [...lost.sort((a, b) => a.at - b.at), ...this.lost].slice(-MAX_LOST);
  }

  #enter({ to: state, at, reason, stderr }: Transition): void {
    const [before, last] = [this.spans.at(-2), this.spans.at(-1)];
    const isRetry = state === 'failed' && last?.state === 'connecting' && before?.reason === reason;
    const isBlink = state === 'ready' && last?.state === 'refreshing' && at - last.from < NOTABLE_REFRESH_MS;
    if (before?.state === state && (isRetry || isBlink)) {
      const retried = isRetry && { attempts: (before.attempts ?? 1) + 1, stderr: stderr ?? before.stderr };
      this.spans = [...this.spans.slice(0, -2), { ...before, to: undefined, ...retried }];
      return;
    }
    const ended = last ? [{ ...last, to: at }] : [];
    this.spans = [...this.spans.slice(1 - MAX_SPANS, -1), ...ended, { state, from: at, reason, stderr }];
    if (state === 'ready') this.#readyAt = at;
  }

  #lose({ at, name, caller, code, delivery, count }: FailedCalls): void {
    const earliest = Math.max(this.#readyAt, at - MERGE_WITHIN_MS);
    // Calls that timed out while it was ready must not take in those of a later outage.
    const since = this.spans.at(-1)?.state === 'failed' ? (this.spans.at(-1)?.from ?? 0) : 0;
    const index = this.lost.findLastIndex(
      (it) => it.name === name && it.caller === caller && it.code === code && it.delivery === delivery,
    );
    const same = this.lost[index];
    this.lost =
      same && same.at >= Math.max(earliest, since)
        ? this.lost.with(index, { ...same, count: same.count + count })
        : [...this.lost.slice(1 - MAX_LOST), { at, name, caller, code, delivery, count }];
  }
}

/** The lanes of one stored run, each ended when the run was last heard of. */
export function lanesOf({ records, endedAt }: Run): Map<string, Lane> {
  const lanes = new Map<string, Lane>();
  for (const record of records) {
    const lane = lanes.get(record.server) ?? new Lane();
    lanes.set(record.server, lane);
    lane.add(record);
  }
  for (const lane of lanes.values()) lane.spans = lane.spans.map((span) => ({ ...span, to: span.to ?? endedAt }));
  return lanes;
}
