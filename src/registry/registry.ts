import type { Tool } from '@modelcontextprotocol/client';
import type { RuntimeEvent } from '../contract/events.js';
import type { Registry, ToolEntry } from '../contract/registry.js';
import { Observable, Subject } from '../contract/rx.js';
import type { Published } from '../contract/server.js';
import type { Permissions } from '../policy/permissions.js';
import type { Scope } from '../policy/scope.js';
import { Directory } from './directory.js';
import { changesBetween } from './slice.js';
import { SnapshotBuilder } from './snapshot.js';

/** A snapshot costs time for every server. Past this many, all changes in one turn of the event loop share one. */
const MANY_SERVERS = 32;

/** What the machines publish, as a stream. Snapshots are built when somebody looks, so a change nobody sees is cheap. */
export class LiveRegistry {
  readonly directory: Directory;
  /** The name of a server, at once, whenever it publishes. Waiting calls follow this. */
  readonly changes$ = new Subject<string>();
  private readonly ticks$ = new Subject<void>();
  private readonly lastListed = new Map<string, Tool[]>();
  private revision = 1;
  private isTickDue = false;

  constructor(
    builtins: ReadonlyMap<string, ToolEntry>,
    public permissions: Permissions,
    private readonly emit: (event: RuntimeEvent) => void,
  ) {
    this.directory = new Directory(builtins);
  }

  publish(server: string, published: Published | undefined): void {
    const before = this.directory.slice(server);
    this.directory.update(server, published);
    if (before?.status !== published?.status || before?.catalogue !== published?.catalogue) this.revise();
    this.changes$.next(server);

    const [listed, tools] = [this.lastListed.get(server), published?.catalogue?.tools];
    if (!published) this.lastListed.delete(server);
    if (!tools || tools === listed) return;
    this.lastListed.set(server, tools);
    const changes = listed ? changesBetween(listed, tools) : [];
    if (changes.length > 0) this.emit({ type: 'tools', server, at: Date.now(), changes });
  }

  configure(permissions: Permissions, aliases: Record<string, string>): void {
    this.permissions = permissions;
    this.directory.setAliases(aliases);
    this.revise();
  }

  /** The snapshots of one scope, on demand and as a stream that replays the latest. */
  project(scope: Scope): { snapshot(): Registry; registry$: Observable<Registry> } {
    const builder = new SnapshotBuilder(this.directory, scope);
    const snapshot = () => builder.build(this.revision, this.permissions);
    const registry$ = new Observable<Registry>((subscriber) => {
      let seen: Registry | undefined;
      const next = () => {
        if (seen === snapshot()) return;
        seen = snapshot();
        subscriber.next(seen);
      };
      next();
      return this.ticks$.subscribe({ next, complete: () => subscriber.complete() });
    });
    return { snapshot, registry$ };
  }

  close(): void {
    this.ticks$.next();
    this.ticks$.complete();
    this.changes$.complete();
  }

  private revise(): void {
    this.revision++;
    if (this.isTickDue) return;
    this.isTickDue = true;
    (this.directory.size > MANY_SERVERS ? setImmediate : queueMicrotask)(() => {
      this.isTickDue = false;
      this.ticks$.next();
    });
  }
}
