import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { owns } from '../config/namespace.js';
import { formerOwnersOf, personOf } from '../contract/caller.js';
import type { CallEntry, UnresolvedCall, Verdict } from '../contract/ledger.js';
import type { CallOutcome } from '../contract/outcome.js';
import { Refusal } from '../contract/refusal.js';
import type { RecordKind, Store, Stored } from '../store/port.js';
import { stringifyJson } from '../text/exact-json.js';
import { messageOf } from '../text/printable.js';
import { isInJournal, takeOverDeadJournals } from './dead-journals.js';
import {
  closed,
  cutOff,
  ENTRY,
  type Entry,
  isUnderWay,
  isUnresolved,
  RESOLVED,
  RESOLVED_TTL_MS,
  resolved,
  type StoredEntry,
  unresolvedCallOf,
  upgraded,
} from './entry.js';
import type { LedgerServices } from './services.js';
import { adoptionsOf, isInherited } from './target.js';

export const MAX_OUTCOME_BYTES = 2 ** 20;
const WATCH_EVERY_MS = 250;
/** A run's keys hold its random token, so they need no namespace, and every config that has the run agrees on them. */
const RUN_KEY = /^run:[0-9a-f-]{36}:\d+$/;

const CALL_STATES = {
  waiting: 'waiting',
  sent: 'running',
  asking: 'running',
  unknown: 'unresolved',
  answered: 'answered',
  'not-run': 'not-run',
} as const;

/** Says that the keys of version 1 which may have run have become entries, and no longer expire. */
export const UPGRADED: RecordKind<true> = { name: 'keys-upgraded', version: 1, schema: z.literal(true) };

/** Where an entry is filed. */
export interface Slot {
  store: Store;
  name: string;
}

export interface Filed extends Slot {
  entry: Entry;
}

/** `entry` is missing for a key that is new, or whose record is `unreadable`. */
export interface Lookup extends Slot {
  entry?: Entry;
  unreadable?: 'damaged' | 'newer';
}

/** The stored entries. Each change is a compare-and-swap, so a process that is frozen at any step undoes nobody's. */
export class Entries {
  readonly #services: LedgerServices;
  #upgrading: Promise<void> | undefined;

  constructor(services: LedgerServices) {
    this.#services = services;
  }

  /** The entry of a caller's key, or where to file one. */
  async find(callerId: string, key: string, round?: string): Promise<Lookup> {
    const { store } = this.#services;
    const config = this.#services.config();
    const namespace = RUN_KEY.test(key) ? undefined : config.namespace.name;
    const nameOf = (owner: string) => JSON.stringify(round === undefined ? [owner, key] : [owner, key, round]);
    // The key may be from before the config had a namespace, or before its owner had that name.
    const names = [personOf(callerId), ...formerOwnersOf(callerId)].map(nameOf);
    if (namespace !== undefined) names.unshift(`${JSON.stringify(namespace)} ${names[0]}`);
    const found = await Promise.all(names.map((name) => this.read({ store, name })));
    for (const [index, lookup] of found.entries()) {
      const { entry, unreadable } = lookup;
      if (unreadable || (entry && (index === 0 || namespace === undefined))) return lookup;
      if (entry && (await isInherited(store, config, { config: entry.config, at: entry.at, targets: [entry.target] })))
        return lookup;
    }
    return found[0] as Lookup;
  }

  async read({ store, name }: Slot): Promise<Lookup> {
    const stored = await store.read(ENTRY, name);
    if (stored.status === 'damaged' || stored.status === 'newer') return { store, name, unreadable: stored.status };
    return { store, name, entry: entryIn(stored, name) };
  }

  /** Notes it if the process that the entry waits for has died. */
  async refresh(lookup: Lookup): Promise<Lookup> {
    const { entry, store } = lookup;
    if (!entry?.holder || !isUnderWay(entry) || (await store.leases.isAlive(entry.holder))) return lookup;
    await this.change(lookup, (now) => (now && isSameHold(now, entry) && isUnderWay(now) ? cutOff(now) : undefined));
    return this.read(lookup);
  }

  /** An unresolved key of version 1 would expire. */
  async keepIfOld(lookup: Lookup): Promise<void> {
    const { entry } = lookup;
    if (entry && isUnresolved(entry) && entry.namespace === undefined) await this.change(lookup, (now) => now);
  }

  /** `next` gives nothing to leave the entry as it is. It may be asked more than once. */
  change(
    { store, name }: Slot,
    next: (entry: Entry | undefined) => Entry | 'remove' | undefined,
    options?: Parameters<Store['update']>[3],
  ): Promise<boolean> {
    const update = (stored: Stored<StoredEntry>) => {
      const entry = stored.status === 'newer' ? undefined : next(entryIn(stored, name));
      if (entry === undefined || entry === 'remove') return entry;
      return { value: entry, ttlMs: isOpen(entry) ? undefined : entry.ttlMs };
    };
    return store.update(ENTRY, name, update, options);
  }

  /** Where the entry of a call without a key is stored, once it is unresolved. */
  slotOf(id: string): Slot {
    return { store: this.#services.localStore, name: id };
  }

  /**
   * Stores how the sender's own entry ended. Others may have taken the sender for dead, and then resolved the entry or
   * sent the call again. An `ending` that is `not-run` frees the key.
   */
  async end(slot: Slot, own: Entry, ending: Entry): Promise<void> {
    let late: Entry | undefined;
    const next = (now: Entry | undefined): Entry | 'remove' | undefined => {
      late = undefined;
      const isAnswer = ending.state === 'answered';
      if (!now) return ending.state === 'not-run' ? undefined : ending;
      if (now.id !== own.id) {
        if (isAnswer) late = ending;
        return isAnswer && now.state === 'not-run' ? ending : undefined;
      }
      if (now.resolution) {
        const overridesResolution = isAnswer || (ending.state === 'not-run' && now.resolution.ran);
        if (overridesResolution && !now.resolution.overridden)
          late = { ...ending, resolution: { ...now.resolution, overridden: true } };
        return late;
      }
      if (now.state === 'answered' || !(isAnswer || isSameHold(now, own))) return undefined;
      return ending.state === 'not-run' ? 'remove' : ending;
    };
    await this.change(slot, next, { keepTrying: true, sync: false });
    if (late) await this.#reportLate(slot.store, late);
  }

  /** The entries that are under way or unresolved, in all namespaces, with those that dead processes have left. */
  async open(): Promise<Filed[]> {
    const found = await Promise.all(this.#stores().map((store) => this.#openIn(store)));
    return found.flat().sort((a, b) => a.entry.at - b.entry.at);
  }

  takeOverJournals(): Promise<void> {
    return takeOverDeadJournals(this.#services, async (entry) => {
      await this.change(this.slotOf(entry.id), (now) => (now ? undefined : cutOff(entry)));
    });
  }

  async unresolvedByNamespace(): Promise<{ own: Filed[]; others: Filed[] }> {
    const { store, config } = this.#services;
    const { namespace } = config();
    const unresolved = (await this.open()).filter(({ entry }) => isUnresolved(entry));
    const adoptions = unresolved.length > 0 ? await adoptionsOf(store, namespace) : [];
    const isOwn = ({ entry }: Filed) =>
      entry.namespace === undefined ||
      owns(namespace, entry.namespace, entry.config) ||
      adoptions.some(({ config, at }) => config === entry.config && entry.at <= at);
    return { own: unresolved.filter(isOwn), others: unresolved.filter((filed) => !isOwn(filed)) };
  }

  /** This namespace's unresolved calls, and with `all` those of others too, which are otherwise only counted. */
  async unresolved(all = false): Promise<{ calls: UnresolvedCall[]; others: number }> {
    const { own, others } = await this.unresolvedByNamespace();
    const calls = own.map(({ entry }) => unresolvedCallOf(entry));
    if (!all) return { calls, others: others.length };
    const foreign = others.map(({ entry }) => ({ ...unresolvedCallOf(entry), config: entry.config }));
    return { calls: [...calls, ...foreign].sort((a, b) => a.at - b.at), others: 0 };
  }

  /** The calls that are unresolved, and those that were until lately. With `onFault`, a store that fails is left out. */
  async everUnresolved(onFault?: (error: unknown) => void): Promise<Entry[]> {
    const lists = this.#stores().map(async (store) => {
      const unresolved = (await this.#openIn(store)).map(({ entry }) => entry).filter(isUnresolved);
      return [...unresolved, ...(await store.list(RESOLVED)).map(({ value }) => value)];
    });
    return (await Promise.all(lists.map((list) => (onFault ? list.catch(onFault) : list)))).flatMap(
      (list) => list ?? [],
    );
  }

  async resolve(id: string, verdict: Verdict, by: string, all = false): Promise<void> {
    checkVerdict(verdict);
    const { own, others } = await this.unresolvedByNamespace();
    const hasId = ({ entry }: Filed) => entry.id === id;
    const filed = (all ? [...own, ...others] : own).find(hasId);
    if (filed && (await this.resolveFiled(filed, verdict, by))) return;
    const other = others.find(hasId)?.entry;
    if (other && !all) {
      throw new Refusal('not-found', `The call "${id}" was made under ${other.config}. Use that config, or --all.`);
    }
    if ((await isInJournal(this.#services, id)) || (await this.open()).some(hasId)) {
      throw new Refusal('conflict', `The call "${id}" is still running, so it cannot be resolved.`);
    }
    const earlier = (await this.everUnresolved()).find((entry) => entry.id === id)?.resolution;
    const why = earlier && `: ${earlier.by} has already found that it ${earlier.ran ? 'ran' : 'did not run'}`;
    throw new Refusal('not-found', `There is no unresolved call "${id}"${why ?? ''}.`);
  }

  /** False if it has been sent again or resolved since `filed` was read. `outcome` is the server's own, if that is known. */
  async resolveFiled(filed: Filed, { ran, result }: Verdict, by: string, outcome?: CallOutcome): Promise<boolean> {
    const { entry, store } = filed;
    const resolution = { ran, by, at: Date.now() };
    const isUnchanged = (now?: Entry): now is Entry =>
      now?.state === 'unknown' && isSameHold(now, entry) && now.at === entry.at;
    const isResolved = await this.change(filed, (now) =>
      isUnchanged(now) ? { ...resolved(now, resolution, result), ...(outcome && { outcome }) } : undefined,
    );
    if (!isResolved) return false;
    const past = closed(entry, { resolution });
    await this.#keepForHistory(store, past);
    this.#services.tell({ type: 'resolved', server: entry.target.server, name: entry.name, id: entry.id, entry: past });
    return true;
  }

  /** Sleeps until any process has resolved the entry, or its outcome has come. */
  async whenResolved(id: string, orUntil: (entry: Entry) => boolean, signal: AbortSignal): Promise<void> {
    let lookup: Lookup | undefined = (await this.open()).find(({ entry }) => entry.id === id);
    while (lookup?.entry?.id === id && isOpen(lookup.entry) && !orUntil(lookup.entry)) {
      await sleep(WATCH_EVERY_MS, undefined, { signal });
      const last: Lookup = lookup;
      // The store may come back.
      lookup = await this.read(last).catch(() => last);
    }
  }

  async ofKey(callerId: string, key: string): Promise<CallEntry | undefined> {
    const lookup = await this.refresh(await this.find(callerId, key));
    await this.keepIfOld(lookup);
    const { entry, unreadable } = lookup;
    if (!entry) return unreadable && { id: '', name: '', at: 0, key, state: 'unresolved' };
    const { id, name, at, run, step, outcome, resolution } = entry;
    const state = CALL_STATES[entry.state];
    const code = outcome?.ok === false ? outcome.error.code : undefined;
    return { id, name, at, key, run, step, state, ok: outcome?.ok, code, resolution };
  }

  /** Frees a key. False if its call is under way or unresolved. */
  async forget(callerId: string, key: string): Promise<boolean> {
    const lookup = await this.refresh(await this.find(callerId, key));
    if (!lookup.entry) return !lookup.unreadable;
    return this.change(lookup, (now) => (now && !isOpen(now) ? 'remove' : undefined));
  }

  async #openIn(store: Store): Promise<Filed[]> {
    const services = this.#services;
    if (store === services.localStore) await Promise.all([services.written(), this.takeOverJournals()]);
    if (store === services.store) await this.#upgrade();
    const found: Filed[] = [];
    for (const { key: name, value } of await store.list(ENTRY, { permanent: true })) {
      const { entry } = await this.refresh({ store, name, entry: upgraded(value, name) });
      if (entry && isOpen(entry)) found.push({ store, name, entry });
    }
    return found;
  }

  #stores(): Store[] {
    return [...new Set([this.#services.store, this.#services.localStore])];
  }

  async #reportLate(store: Store, entry: Entry): Promise<void> {
    this.#services.tell({ type: 'late-outcome', server: entry.target.server, name: entry.name, id: entry.id, entry });
    const stored = await store.read(RESOLVED, entry.id);
    if (stored.status !== 'found' || !stored.value.resolution) return;
    await this.#keepForHistory(store, {
      ...stored.value,
      resolution: { ...stored.value.resolution, overridden: true },
    });
  }

  async #keepForHistory(store: Store, entry: Entry): Promise<void> {
    await store.write(RESOLVED, entry.id, entry, { ttlMs: RESOLVED_TTL_MS }).catch((error) => {
      this.#services.warn(`The history will not show who resolved the call "${entry.id}": ${messageOf(error)}`);
    });
  }

  /** Reads every key, once for each store. */
  #upgrade(): Promise<void> {
    const { store } = this.#services;
    const upgrade = async () => {
      if ((await store.read(UPGRADED, '')).status === 'found') return;
      const all = await store.list(ENTRY);
      for (const { key: name, value } of all) {
        if (!('id' in value) && isOpen(upgraded(value, name)))
          await this.change({ store, name }, (now) => (now && isOpen(now) ? now : undefined));
      }
      if (all.length > 0) await store.write(UPGRADED, '', true);
    };
    this.#upgrading ??= upgrade().catch((error) => {
      this.#upgrading = undefined;
      throw error;
    });
    return this.#upgrading;
  }
}

const isOpen = (entry: Entry) => isUnderWay(entry) || isUnresolved(entry);

const entryIn = (stored: Stored<StoredEntry>, name: string) =>
  stored.status === 'found' ? upgraded(stored.value, name) : undefined;

/** An entry keeps its id when another process sends it again under its `keyArgument`. */
export function isSameHold(a: Entry, b: Entry): boolean {
  return a.id === b.id && a.holder?.lease === b.holder?.lease;
}

function checkVerdict(verdict: Verdict): void {
  const invalid = (message: string) => new Refusal('invalid', message);
  if (typeof verdict?.ran !== 'boolean') throw invalid('Say whether the call ran: "ran" must be true or false.');
  if (verdict.result === undefined) return;
  if (!verdict.ran) throw invalid('A call that did not run has no result.');
  let json: string | undefined;
  try {
    json = stringifyJson(verdict.result);
  } catch {
    // It is refused below.
  }
  if (json === undefined || Buffer.byteLength(json) > MAX_OUTCOME_BYTES)
    throw invalid('The result must be JSON of at most 1 MiB.');
}
