import type { FailureCause } from './details.js';
import type { Period } from './outages.js';
import type { FailedRecord } from './records.js';

/** Past these many rows in one batch, a caller's calls are counted without what tells them apart. */
const MAX_DETAILED_ROWS = 50;
const MAX_NAMED_ROWS = 200;
/** The same for all callers together. */
const MAX_ROWS = 2000;

export type FailureRow = Omit<FailedRecord, 'type' | 'batch' | 'row' | 'lastAt' | 'count' | 'detailId' | 'durationMs'>;

/** The failed calls that have not yet moved to the log, with repeats counted. */
export class FailureBatch {
  readonly #byKind = new Map<string, FailedRecord>();
  /** For a row, its calls from before the server was last known to be well. No later outage may count those. */
  readonly #earlier = new Map<FailedRecord, FailedRecord>();
  readonly #changed = new Set<FailedRecord>();
  readonly #rowsByCaller = new Map<string | undefined, number>();

  constructor(readonly number: number) {}

  get rows(): FailedRecord[] {
    return [...this.#earlier.values(), ...this.#byKind.values()].sort((a, b) => a.row - b.row);
  }

  /** Only failures of the same `period` and `cause` share a row. Those without room share one that names no cause. */
  count(failure: FailureRow, durationMs: number, period: Period, cause: FailureCause): void {
    const { at, server, instance, caller, code, delivery } = failure;
    const used = this.#byKind.size < MAX_ROWS ? (this.#rowsByCaller.get(caller) ?? 0) : Infinity;
    const kindOf = (some: FailureRow, causeId?: string) => JSON.stringify([{ ...some, at: 0 }, period.id, causeId]);
    const kinds = [kindOf(failure, cause.id)];
    if (used >= MAX_DETAILED_ROWS) kinds.push(kindOf(failure));
    const kept = used < MAX_NAMED_ROWS ? failure : { at, name: '', server, instance, code, delivery };
    if (kept !== failure) kinds.push(kindOf(kept));
    let row = kinds.map((kind) => this.#byKind.get(kind)).find(Boolean);
    if (!row) {
      const detailId = used < MAX_DETAILED_ROWS ? cause.keep() : undefined;
      row = { type: 'failed', batch: this.number, row: this.#nextRow, ...kept, lastAt: at, count: 0, detailId };
      this.#byKind.set(kinds.at(-1) as string, row);
      if (kept === failure) this.#rowsByCaller.set(caller, used + 1);
    } else if (row.at < (period.wellUntil ?? 0)) this.#beginAnew(row, at);
    row.count++;
    row.lastAt = at;
    row.durationMs = Math.max(row.durationMs ?? 0, durationMs);
    this.#changed.add(row);
  }

  /** The rows that have changed since this was last asked. */
  takeChanged(): FailedRecord[] {
    if (this.#changed.size === 0) return [];
    const rows = [...this.#changed];
    this.#changed.clear();
    return rows;
  }

  get #nextRow(): number {
    return this.#byKind.size + this.#earlier.size;
  }

  #beginAnew(row: FailedRecord, at: number): void {
    const earlier = this.#earlier.get(row) ?? { ...row, count: 0 };
    // The earlier calls keep the row's number, which orders the rows of one millisecond.
    if (earlier.row === row.row) row.row = this.#nextRow;
    earlier.count += row.count;
    earlier.lastAt = row.lastAt;
    earlier.durationMs = Math.max(earlier.durationMs ?? 0, row.durationMs ?? 0);
    this.#earlier.set(row, earlier);
    this.#changed.add(earlier);
    row.at = at;
    row.count = 0;
    row.durationMs = 0;
  }
}
