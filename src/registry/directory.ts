import type { ToolEntry } from '../contract/registry.js';
import type { Published } from '../contract/server.js';
import { compareNames, labelIn, serverLabel } from '../text/names.js';
import { nextSlice, type Slice } from './slice.js';

/** Finds the entry and the server behind a name: an alias first, then a built-in, then a server's tool. */
export class Directory {
  private readonly slices = new Map<string, Slice>();
  private readonly servers = new Map<string, string>();
  private ordered?: string[];
  private aliases = new Map<string, string>();
  private readonly aliasEntries = new Map<string, ToolEntry>();

  constructor(private readonly builtins: ReadonlyMap<string, ToolEntry>) {}

  get size(): number {
    return this.slices.size;
  }

  update(server: string, published: Published | undefined): void {
    const before = this.slices.get(server);
    if (published) this.slices.set(server, nextSlice(before, published));
    else this.slices.delete(server);
    if (before && published) return;
    this.ordered = undefined;
    const label = serverLabel(server);
    const owner = published ? server : [...this.slices.keys()].find((other) => serverLabel(other) === label);
    if (owner === undefined) this.servers.delete(label);
    else this.servers.set(label, owner);
  }

  setAliases(aliases: Record<string, string>): void {
    this.aliases = new Map(Object.entries(aliases));
    for (const name of this.aliasEntries.keys()) if (!this.aliases.has(name)) this.aliasEntries.delete(name);
  }

  slice(server: string): Slice | undefined {
    return this.slices.get(server);
  }

  /** In the order of their callable names. */
  allSlices(): Slice[] {
    this.ordered ??= [...this.slices].sort(([, a], [, b]) => compareNames(a.prefix, b.prefix)).map(([name]) => name);
    return this.ordered.map((name) => this.slices.get(name) as Slice);
  }

  /** The name that an alias stands for. Any other name stands for itself. */
  targetOf(name: string): string {
    return this.aliases.get(name) ?? name;
  }

  /** The server that a name leads to, whether or not it has such a tool. */
  serverOf(name: string): Slice | undefined {
    const target = this.targetOf(name);
    const server = this.builtins.has(target) ? undefined : this.servers.get(labelIn(target) ?? '');
    return server === undefined ? undefined : this.slices.get(server);
  }

  /** Denied tools are found too. `slice` spares the search for it. */
  find(name: string, slice = this.serverOf(name)): ToolEntry | undefined {
    const target = this.targetOf(name);
    const entry = slice ? slice.entries.get(target) : this.builtins.get(target);
    if (!entry || target === name) return entry;
    const known = this.aliasEntries.get(name);
    if (known?.definition === entry.definition && known.server === entry.server) return known;
    const alias = Object.freeze({ ...entry, name });
    this.aliasEntries.set(name, alias);
    return alias;
  }

  aliasesOf(server: string): string[] {
    return [...this.aliases.keys()].filter((name) => this.serverOf(name)?.spec.name === server);
  }

  /** The names that the host has taken, in order. */
  hostNames(): string[] {
    return [...new Set([...this.builtins.keys(), ...this.aliases.keys()])].sort(compareNames);
  }

  /** Every entry, the denied ones too. */
  allTools(): ToolEntry[] {
    const names = [...this.hostNames(), ...this.allSlices().flatMap(({ entries }) => [...entries.keys()])];
    return [...new Set(names)].sort(compareNames).flatMap((name) => this.find(name) ?? []);
  }
}
