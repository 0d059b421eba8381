import type { Tool } from '@modelcontextprotocol/client';
import type { Permissions } from '../config/rules/permissions.js';
import type { ServerSpec } from '../config/spec.js';
import type { Caller } from '../contract/caller.js';
import type { Explanation } from '../contract/events.js';
import type { ToolEntry } from '../contract/registry.js';
import { callableName, compareNames, labelIn, serverLabel } from '../text/names.js';
import type { Slice } from './slice.js';

/** One item of the registry's stream. Without a `slice`, that server or instance is gone. */
export type RegistryUpdate =
  | { server: string; instance?: string; slice: Slice | undefined }
  | { server?: undefined; permissions: Permissions; aliases: Record<string, string> };

/**
 * The current state of the registry's stream. It finds the entry and the server behind a name: an alias first, then a
 * built-in, then a server's tool. Given a caller's id, it uses that caller's instance in place of an isolated server.
 */
export class Directory {
  readonly #builtins: ReadonlyMap<string, ToolEntry>;
  readonly #slices = new Map<string, Slice>();
  readonly #instances = new Map<string, Map<string, Slice>>();
  readonly #servers = new Map<string, string>();
  /** For the tools that have been called since the last update. Taking a name apart is a thirtieth of a call. */
  readonly #serverByName = new Map<string, string>();
  #ordered?: string[];
  #aliases = new Map<string, string>();
  readonly #aliasEntries = new Map<string, ToolEntry>();

  constructor(
    builtins: ReadonlyMap<string, ToolEntry>,
    public permissions: Permissions,
  ) {
    this.#builtins = builtins;
  }

  get size(): number {
    return this.#slices.size;
  }

  apply(update: RegistryUpdate): void {
    this.#serverByName.clear();
    if (update.server === undefined) {
      this.permissions = update.permissions;
      this.#aliases = new Map(Object.entries(update.aliases));
      for (const name of this.#aliasEntries.keys()) if (!this.#aliases.has(name)) this.#aliasEntries.delete(name);
    } else if (update.instance === undefined) this.#setServer(update.server, update.slice);
    else this.#setInstance(update.server, update.instance, update.slice);
  }

  slice(server: string, callerId?: string): Slice | undefined {
    const main = this.#slices.get(server);
    if (callerId === undefined) return main;
    const own = this.#instances.get(server)?.get(main?.connection.instanceIdOf(callerId) ?? callerId);
    // An instance that sleeps without lists of its own would hide the tools that could wake it. Only an isolated
    // server's own connection can stand in, since it takes no calls.
    const isHidden = own?.spec.settings.isolate && !own.catalogue && own.status.state === 'idle';
    return own && !isHidden ? own : main;
  }

  instancesOf(server: string): ReadonlyMap<string, Slice> | undefined {
    return this.#instances.get(server);
  }

  /** In the order of their callable names. */
  allSlices(callerId?: string): Slice[] {
    const prefixOf = (server: string) => (this.#slices.get(server) as Slice).prefix;
    this.#ordered ??= [...this.#slices.keys()].sort((a, b) => compareNames(prefixOf(a), prefixOf(b)));
    return this.#ordered.map((name) => this.slice(name, callerId) as Slice);
  }

  /** The name that an alias stands for. Any other name stands for itself. */
  targetOf(name: string): string {
    return this.#aliases.get(name) ?? name;
  }

  /** The server that a name leads to, whether or not it has such a tool. */
  serverOf(name: string, callerId?: string): Slice | undefined {
    const server = this.#serverByName.get(name) ?? this.#findServer(name);
    return server === undefined ? undefined : this.slice(server, callerId);
  }

  /** Denied tools are found too. `slice` is that of `serverOf`. */
  find(name: string, slice = this.serverOf(name)): ToolEntry | undefined {
    const target = this.targetOf(name);
    const entry = slice ? slice.entries.get(target) : this.#builtins.get(target);
    if (!entry || target === name) return entry;
    const known = this.#aliasEntries.get(name);
    if (known?.definition === entry.definition && known.server === entry.server) return known;
    const alias = Object.freeze({ ...entry, name });
    this.#aliasEntries.set(name, alias);
    return alias;
  }

  /** Whether a caller may use a server's prompts, resources and completions. */
  decideServer(server: string, { id, scope }: Pick<Caller, 'id' | 'scope'>): Explanation {
    return this.permissions.decideServer(server, scope, this.slice(server, id)?.entries.values() ?? []);
  }

  aliasesOf(server: string): string[] {
    return [...this.#aliases.keys()].filter((name) => this.serverOf(name)?.spec.name === server);
  }

  /** The names that the host has taken, in order. */
  hostNames(): string[] {
    return [...new Set([...this.#builtins.keys(), ...this.#aliases.keys()])].sort(compareNames);
  }

  /** Every entry, the denied ones too. */
  allTools(callerId?: string): ToolEntry[] {
    const names = [...this.hostNames(), ...this.allSlices(callerId).flatMap(({ entries }) => [...entries.keys()])];
    return [...new Set(names)]
      .sort(compareNames)
      .flatMap((name) => this.find(name, this.serverOf(name, callerId)) ?? []);
  }

  #findServer(name: string): string | undefined {
    const target = this.targetOf(name);
    const server = this.#builtins.has(target) ? undefined : this.#servers.get(labelIn(target) ?? '');
    if (server !== undefined && this.#slices.get(server)?.entries.has(target)) this.#serverByName.set(name, server);
    return server;
  }

  #setServer(server: string, slice: Slice | undefined): void {
    const wasKnown = this.#slices.has(server);
    if (slice) this.#slices.set(server, slice);
    else this.#slices.delete(server);
    if (wasKnown && slice) return;
    this.#ordered = undefined;
    const label = serverLabel(server);
    const owner = slice ? server : [...this.#slices.keys()].find((other) => serverLabel(other) === label);
    if (owner === undefined) this.#servers.delete(label);
    else this.#servers.set(label, owner);
  }

  #setInstance(server: string, callerId: string, slice: Slice | undefined): void {
    const instances = this.#instances.get(server) ?? new Map<string, Slice>();
    if (slice) instances.set(callerId, slice);
    else instances.delete(callerId);
    if (instances.size > 0) this.#instances.set(server, instances);
    else this.#instances.delete(server);
  }
}

/** The tool that a server's `healthCheck` names, or why it cannot be called. */
export function healthCheckOf(directory: Directory, spec: ServerSpec, instance: string | undefined): Tool | string {
  const name = spec.healthCheck?.tool ?? '';
  const slice = directory.slice(spec.name, instance);
  if (slice?.catalogue?.held.some((held) => held.name === name)) return `"${name}" is held, because it has changed.`;
  const tool = directory.find(callableName(spec.name, name), slice);
  if (!tool) return `it lists no tool named "${name}".`;
  const denial = directory.permissions.denialOf(tool);
  return denial === undefined ? tool.definition : `"${name}" is denied by ${denial}.`;
}
