import type { Tool } from '@modelcontextprotocol/client';
import { z } from 'zod';
import type { ServerSpec } from '../config/spec.js';
import type { HeldTool } from '../contract/registry.js';
import type { RecordKind, Store } from '../store/port.js';
import { fingerprintOf, isObject } from '../text/json.js';

type Server = Pick<ServerSpec, 'name'>;

interface Pins {
  tools: Tool[];
  /** The earlier pins were damaged, so a tool without a pin may not be new. */
  incomplete?: boolean;
}

const MAX_PINS = 20_000;
const tool = z.custom<Tool>((value) => isObject(value) && typeof value.name === 'string');

export const PINS: RecordKind<Pins> = {
  name: 'pins',
  version: 1,
  schema: z.object({ tools: z.array(tool), incomplete: z.boolean().optional() }),
};

// Apart from the pins, which are watched: two processes that see different definitions would wake each other for ever.
export const HELD: RecordKind<HeldTool[]> = {
  name: 'held-tools',
  version: 1,
  schema: z.array(z.object({ name: z.string(), pinned: tool.optional(), current: tool })),
};

/** The pins of watched servers, by name, as each store last gave them. */
const lastKnown = new WeakMap<Store, Map<string, Map<string, Tool>>>();

/**
 * Pins the tools that are seen for the first time, and gives those that differ from their pins.
 * While the store is away the known pins decide, and a new tool is held. With none known, it rejects.
 */
export async function heldTools(store: Store, server: Server, tools: Tool[]): Promise<HeldTool[]> {
  try {
    return await store.withLock(PINS, server.name, () => pinAndCompare(store, server, tools));
  } catch (error) {
    const pins = lastKnown.get(store)?.get(server.name);
    if (!pins?.size) throw error;
    return compare(pins, tools);
  }
}

export function watchPins(store: Store, server: Server, onChange: () => void): () => void {
  const stop = store.watch(PINS, server.name, () => {
    readPins(store, server).catch(() => {});
    onChange();
  });
  return () => {
    stop();
    lastKnown.get(store)?.delete(server.name);
  };
}

/** The tools that were held when the server last listed them. */
export async function pendingTools(store: Store, server: Server): Promise<HeldTool[]> {
  const stored = await store.read(HELD, server.name);
  return stored.status === 'found' ? stored.value : [];
}

/** The servers that have held tools, whichever config or program they come from. */
export async function serversWithHeldTools(store: Store): Promise<string[]> {
  return (await store.list(HELD)).map(({ key }) => key);
}

/** Pins a held tool's current definition. With `fingerprint`, only if that is still the definition that was shown. */
export function acceptTool(store: Store, server: Server, tool: string, fingerprint?: string): Promise<void> {
  return store.withLock(PINS, server.name, async () => {
    const pending = await pendingTools(store, server);
    const held = pending.find(({ name }) => name === tool);
    if (!held) throw new Error(`The tool "${tool}" of "${server.name}" is not held.`);
    if (fingerprint !== undefined && fingerprint !== fingerprintOf(held.current)) {
      throw new Error(`The tool "${tool}" of "${server.name}" has changed again. Review it once more.`);
    }
    const { pins, incomplete } = await readPins(store, server);
    pins.set(tool, held.current);
    await store.write(PINS, server.name, { tools: [...pins.values()], ...(incomplete && { incomplete }) });
    await recordHeld(store, server, pending.toSpliced(pending.indexOf(held), 1));
  });
}

async function pinAndCompare(store: Store, server: Server, tools: Tool[]): Promise<HeldTool[]> {
  const { pins, incomplete } = await readPins(store, server);
  const unpinned = tools.filter(({ name }) => !pins.has(name));
  const fresh = incomplete ? [] : unpinned.slice(0, Math.max(0, MAX_PINS - pins.size));
  for (const definition of fresh) pins.set(definition.name, definition);
  const isWholeAgain = incomplete && tools.length > 0 && unpinned.length === 0;
  if (fresh.length > 0 || isWholeAgain) await store.write(PINS, server.name, { tools: [...pins.values()] });
  remember(store, server, pins);

  const held = compare(pins, tools);
  await recordHeld(store, server, held);
  return held;
}

function compare(pins: Map<string, Tool>, tools: Tool[]): HeldTool[] {
  return tools.flatMap((current): HeldTool[] => {
    const pinned = pins.get(current.name);
    if (!pinned) return [{ name: current.name, current }];
    return fingerprintOf(pinned) === fingerprintOf(current) ? [] : [{ name: current.name, pinned, current }];
  });
}

async function readPins(store: Store, server: Server): Promise<{ pins: Map<string, Tool>; incomplete: boolean }> {
  const stored = await store.read(PINS, server.name);
  const { tools, incomplete = false } =
    stored.status === 'found' ? stored.value : { tools: [], incomplete: stored.status !== 'missing' };
  const pins = new Map(tools.map((definition) => [definition.name, definition]));
  remember(store, server, pins);
  return { pins, incomplete };
}

function remember(store: Store, server: Server, pins: Map<string, Tool>): void {
  lastKnown.set(store, (lastKnown.get(store) ?? new Map()).set(server.name, new Map(pins)));
}

async function recordHeld(store: Store, server: Server, held: HeldTool[]): Promise<void> {
  const stored = await store.read(HELD, server.name);
  if (stored.status === 'newer') return;
  if (held.length > 0) await store.write(HELD, server.name, held);
  else if (stored.status !== 'missing') await store.remove(HELD, server.name);
}
