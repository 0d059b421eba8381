import type { Tool } from '@modelcontextprotocol/client';
import type { Observable } from 'rxjs';
import type { Grants } from '../approvals/grants.js';
import type { Inbox } from '../approvals/inbox.js';
import type { ServerFingerprints } from '../config/identity.js';
import type { ServerSpec, Settings } from '../config/spec.js';
import type { Approver, Caller } from '../contract/caller.js';
import type { BuiltinTool } from '../contract/options.js';
import type { View } from '../contract/view.js';
import type { RuntimeHistory } from '../ledger/history/history.js';
import type { Ledger } from '../ledger/ledger.js';
import type { Observer } from '../observe/observer.js';
import type { Directory, RegistryUpdate } from '../registry/directory.js';
import type { Pool } from '../schema/pool.js';
import type { Schemas } from '../schema/schemas.js';
import type { Store } from '../store/port.js';
import type { HookLists } from './hooks/hooks.js';
import { Lanes } from './lanes.js';
import { RateLimits } from './rate-limits.js';
import { RunningCalls } from './running-calls.js';
import { StateLosses } from './state-losses.js';
import { Waiting } from './waiting.js';

/** What the router is handed. */
export interface RouterServices {
  /** Empty at first. The router fills it from the registry's stream. */
  readonly directory: Directory;
  readonly schemas: Schemas;
  readonly pool: Pool;
  readonly grants: Grants;
  readonly observer: Observer;
  readonly store: Store;
  readonly ledger: Ledger;
  readonly history: Pick<RuntimeHistory, 'recorder'>;
  /** By definition, which an alias shares with its target. */
  readonly builtins: WeakMap<Tool, BuiltinTool>;
  readonly approve: Approver | undefined;
  hooks: HookLists;
  defaults: Settings;
  /** Loads it on first use. */
  inbox(): Promise<Inbox>;
  /** Of a server as this caller reaches it, by today's entry unless one is given. A built-in has none. */
  fingerprintsFor(server: string | null, callerId: string, entry?: ServerSpec): ServerFingerprints | undefined;
  /** When a client got this id, which another may have had before. 0 for every other caller. */
  callerSince(callerId: string): Promise<number>;
  viewOf(caller: Caller): View;
}

/** What the steps of a call work with. */
export interface RouterContext extends RouterServices {
  readonly waiting: Waiting;
  readonly lanes: Lanes;
  readonly rateLimits: RateLimits;
  readonly running: RunningCalls;
  readonly stateLosses: StateLosses;
  /** How many reloads have changed the rules, and not yet the servers. */
  unfinishedReloads: number;
}

/** All that the router knows of servers comes from `updates$`. */
export function createRouter(updates$: Observable<RegistryUpdate>, services: RouterServices): RouterContext {
  const running = new RunningCalls();
  const stateLosses = new StateLosses();
  updates$.subscribe((update) => {
    services.directory.apply(update);
    if (update.server !== undefined && update.instance === undefined && !update.slice)
      stateLosses.forget(update.server);
  });
  return {
    ...services,
    waiting: new Waiting(updates$),
    lanes: new Lanes(running),
    rateLimits: new RateLimits(),
    running,
    stateLosses,
    unfinishedReloads: 0,
  };
}
