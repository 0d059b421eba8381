import { LRUCache } from 'lru-cache';
import type { Admin } from '../contract/admin.js';
import type { Ending, InboxWatch, ShownRequest } from '../contract/approvals.js';
import type { Approver } from '../contract/caller.js';
import { argumentsText } from '../text/call-arguments.js';
import { haveSameItems } from '../text/json.js';
import { messageOf, shorten } from '../text/printable.js';
import { Polled } from './polled.js';
import { RingBuffer } from './ring-buffer.js';
import type { ApprovalEnding, PendingApproval, ShownArguments } from './wire.js';

const POLL_MS = 2000;
/** A request that expired longer ago did so while no page was open. */
const NEWS_MS = 30_000;
/** For each caller, so that one cannot keep the others from being asked about. */
const MAX_ASKING = 50;
const MAX_SHOWN_ARGUMENTS = 20_000;
const MAX_DESCRIPTION_LENGTH = 300;
const MAX_ENDINGS = 200;
const MAX_SHOWN_IDS = 5000;

/** The inbox as the page shows it. A call that waits in this process is there at once, even while the store is away. */
export class PageApprovals {
  readonly endings = new RingBuffer<ApprovalEnding>(MAX_ENDINGS);
  readonly #admin: Admin;
  readonly #redact: (text: string) => string;
  readonly #listed = new Polled<PendingApproval[]>([], POLL_MS, (before) => this.#list(before));
  /** Only the end of a request that a page has had is news there. */
  readonly #shown = new LRUCache<string, true>({ max: MAX_SHOWN_IDS });
  /** Those that the last listing may still have. */
  readonly #ended = new LRUCache<string, true>({ max: MAX_SHOWN_IDS });
  readonly #asking = new Set<{ caller?: string }>();
  #watching?: Promise<InboxWatch>;
  #watch?: InboxWatch;
  #pending: PendingApproval[] = [];
  #isFailing = false;

  constructor(admin: Admin, redact: (text: string) => string) {
    this.#admin = admin;
    this.#redact = redact;
  }

  /** Keeps a call waiting for the page. The answer reaches it through the inbox. */
  readonly ask: Approver = ({ id, caller, signal }) => {
    if ([...this.#asking].filter((other) => other.caller === caller).length >= MAX_ASKING) {
      throw new Error(`${MAX_ASKING} calls already wait at the dashboard`);
    }
    const asking = { caller };
    this.#asking.add(asking);
    this.#shown.set(id, true);
    return new Promise((_, reject) =>
      signal.addEventListener('abort', () => {
        this.#asking.delete(asking);
        reject(signal.reason);
      }),
    );
  };

  /** Oldest first, and the same list for as long as nothing has changed. */
  pending(): PendingApproval[] {
    this.#watching ??= this.#admin
      .watchInbox((ending) => this.#noteEnding(ending))
      .then((watch) => (this.#watch = watch));
    const before = new Map(this.#pending.map((approval) => [approval.id, approval]));
    const byId = new Map(this.#listed.latest().map((approval) => [approval.id, approval]));
    const waiting = this.#watch?.waitingHere() ?? new Map<string, never>();
    for (const [id, describe] of waiting) {
      const known = before.get(id);
      byId.set(id, known && !known.stored ? known : this.#cardOf(describe()));
    }
    // A call that has stopped waiting may have left its request in the store.
    if (this.#pending.some(({ id }) => !byId.has(id))) this.#listed.outdate();
    const pending = [...byId.values()].filter(({ id }) => !this.#ended.has(id)).sort((a, b) => a.at - b.at);
    if (haveSameItems(pending, this.#pending)) return this.#pending;
    for (const { id } of pending) this.#shown.set(id, true);
    this.#pending = pending;
    return pending;
  }

  close(): void {
    void this.#watching?.then((watch) => watch.stop());
  }

  #noteEnding({ id, text, answered }: Ending): void {
    this.#ended.set(id, true);
    if (this.#shown.has(id)) this.endings.add({ approval: answered ?? id, text, isAnswer: answered !== undefined });
  }

  async #list(before: PendingApproval[]): Promise<PendingApproval[]> {
    try {
      const known = new Map(before.map((approval) => [approval.id, approval]));
      const { approvals } = await this.#admin.perform('approvals.list', {});
      this.#isFailing = false;
      const stored = approvals.map((request) => {
        const { id, expiresAt } = request;
        return known.get(id) ?? { ...this.#cardOf(request), stored: { expiresAt } };
      });
      for (const { id } of stored) known.delete(id);
      for (const { id, name, stored } of known.values()) {
        const expiredMs = Date.now() - (stored?.expiresAt ?? 0);
        const hasJustExpired = expiredMs >= 0 && expiredMs < NEWS_MS;
        const text = `The call of ${name} got no answer before its request expired.`;
        if (hasJustExpired && !this.#ended.has(id)) this.#noteEnding({ id, text });
      }
      return stored;
    } catch (error) {
      const text = `The stored requests cannot be read: ${this.#redact(messageOf(error))}`;
      if (!this.#isFailing) this.endings.add({ approval: '', text });
      this.#isFailing = true;
      return before;
    }
  }

  #cardOf({ id, name, caller, run, reason, at, args, description }: ShownRequest): PendingApproval {
    const shortDescription = description && shorten(description, MAX_DESCRIPTION_LENGTH);
    return { id, name, caller, run, reason, at, description: shortDescription, ...showArguments(args, this.#redact) };
  }
}

export function showArguments(args: unknown, redact: (text: string) => string): ShownArguments {
  const text = redact(argumentsText(args, MAX_SHOWN_ARGUMENTS));
  // A copy, since a slice of a long text would keep all of it alive.
  const shown = structuredClone(text.slice(0, MAX_SHOWN_ARGUMENTS));
  return { args: shown, hidden: text.length - shown.length };
}
