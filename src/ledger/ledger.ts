import { randomBytes } from 'node:crypto';
import { readdirSync } from 'node:fs';
import { Subject } from 'rxjs';
import type { Namespace } from '../config/namespace.js';
import type { CallEntry, UnresolvedCall, Verdict } from '../contract/ledger.js';
import type { CallOutcome } from '../contract/outcome.js';
import { lazy } from '../process/lazy.js';
import { messageOf } from '../text/printable.js';
import type { Entries, Filed } from './entries.js';
import type { Entry } from './entry.js';
import { Journal, type JournalEntry, journalFolder } from './journal.js';
import { decodeJournal } from './journal-format.js';
import type { LedgerNews, LedgerServices } from './services.js';

const loadEntries = lazy(() => import('./entries.js'));

/** Journals that hold arguments to clear if the program exits without closing its runtime. */
const unclosed = new Set<Journal>();
const rewriteAll = () => {
  for (const journal of unclosed) journal.rewrite();
};

/** Runs a tool's `verify` script. Returns the time from which a second look could tell more, if there is one. */
export type Verify = (filed: Filed) => Promise<number | undefined>;

/**
 * One entry for each call that could change something, from before it is sent until its outcome is known. An entry with
 * a key is in the store throughout. One without is in this process's journal, and moves to the store if it becomes
 * unresolved.
 */
export class Ledger {
  /** Makes the ids of entries and outages unique, and names this process's files. */
  readonly process = randomBytes(8).toString('hex');
  readonly news$ = new Subject<LedgerNews>();
  /** Whether calls without a key get an entry. */
  keepsAllWrites = false;
  verify: Verify | undefined;
  readonly #services: LedgerServices;
  #count = 0;
  #journal: Journal | undefined;
  #entries: Entries | undefined;
  #writing: Promise<unknown> = Promise.resolve();

  constructor(services: Omit<LedgerServices, 'tell' | 'written'>) {
    const written = async () => void (await this.#writing);
    this.#services = { ...services, written, tell: (news) => this.news$.next(news) };
  }

  get namespace(): Namespace {
    return this.#services.config().namespace;
  }

  nextNumber(): number {
    return ++this.#count;
  }

  idOf(number: number): string {
    return `${this.process}-${number}`;
  }

  get journal(): Journal {
    if (this.#journal) return this.#journal;
    // What dead processes have left may hold the arguments of calls that were answered.
    if (this.#hasJournals()) this.#inBackground((entries) => entries.takeOverJournals());
    this.#journal = new Journal(this.#services, this.process);
    if (unclosed.size === 0) process.on('exit', rewriteAll);
    unclosed.add(this.#journal);
    return this.#journal;
  }

  /** Moves a journal's entry to the store, as `ending` makes it. Until it is there, it stays open in the journal. */
  moveToStore(open: JournalEntry, ending: (entry: Entry) => Entry): void {
    const { journal } = this;
    const own = { ...(decodeJournal(open.sender.line + open.line).entries[0] as Entry), holder: journal.holder };
    const ended = ending(own);
    this.#inBackground(async (entries) => {
      await entries.end(entries.slotOf(own.id), own, ended);
      journal.end(open);
    });
  }

  async entries(): Promise<Entries> {
    const { Entries } = await loadEntries();
    this.#entries ??= new Entries(this.#services);
    return this.#entries;
  }

  /** This namespace's unresolved calls, and with `all` those of others too, which are otherwise only counted. */
  async unresolved(all = false): Promise<{ calls: UnresolvedCall[]; others: number }> {
    return (await this.entries()).unresolved(all);
  }

  async resolve(id: string, verdict: Verdict, by: string, all = false): Promise<void> {
    this.#journal?.flush();
    return (await this.entries()).resolve(id, verdict, by, all);
  }

  /** For the history: the entries that are unresolved, or were until lately. */
  async everUnresolved(): Promise<Entry[]> {
    const warning = 'The history may lack calls that may have run, since the store cannot be read';
    return (await this.entries()).everUnresolved((error) => this.#services.warn(`${warning}: ${messageOf(error)}`));
  }

  /** For a call without a key: the success that it becomes, if its tool's `verify` script finds that it ran. */
  async outcomeByVerify(id: string): Promise<CallOutcome | undefined> {
    try {
      await this.#writing;
      const entries = await this.entries();
      const slot = entries.slotOf(id);
      const { entry } = await entries.read(slot);
      if (entry) await this.verify?.({ ...slot, entry });
      const { outcome } = (await entries.read(slot)).entry ?? {};
      return outcome?.ok ? outcome : undefined;
    } catch {
      // It stays unresolved, as its caller is told.
      return undefined;
    }
  }

  /** Sleeps until any process has resolved the call, its outcome has come, or `orUntil` holds. */
  async whenResolved(id: string, orUntil: (entry: Entry) => boolean, signal: AbortSignal): Promise<void> {
    return (await this.entries()).whenResolved(id, orUntil, signal);
  }

  async ofKey(callerId: string, key: string): Promise<CallEntry | undefined> {
    return (await this.entries()).ofKey(callerId, key);
  }

  /** Keeps a key's outcome for at least this long. */
  async keep(callerId: string, key: string, ttlMs: number): Promise<void> {
    const entries = await this.entries();
    const slot = await entries.find(callerId, key);
    await entries.change(slot, (entry) => (entry && entry.ttlMs < ttlMs ? { ...entry, ttlMs } : undefined));
  }

  /** Frees a key, so that its next call is a new one. False if its call is under way or unresolved. */
  async forget(callerId: string, key: string): Promise<boolean> {
    return (await this.entries()).forget(callerId, key);
  }

  /** The calls have ended, and the stores are still open. */
  async close(): Promise<void> {
    await this.#writing;
    const journal = this.#journal;
    if (!journal) return;
    unclosed.delete(journal);
    if (unclosed.size === 0) process.off('exit', rewriteAll);
    await journal.close();
  }

  /** One at a time, since a crash can leave thousands of calls unresolved at once. */
  #inBackground(work: (entries: Entries) => Promise<void>): void {
    this.#writing = this.#writing
      .then(async () => work(await this.entries()))
      .catch((error) => this.#services.warn(`A call that may have run cannot be stored: ${messageOf(error)}`));
  }

  #hasJournals(): boolean {
    try {
      return readdirSync(journalFolder(this.#services.stateDir)).length > 0;
    } catch {
      return false;
    }
  }
}
