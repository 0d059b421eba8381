/**
 * `loadConfig` leaves what a config cannot say under this key, on the config and on each entry. An enumerable symbol
 * survives `{ ...config }`, and no file can forge one. Whatever carries it has had its variables expanded.
 */
const LOADED = Symbol.for('signalbox.loaded');

export interface LoadedEntry {
  secrets: string[];
  problem?: string;
}

export interface LoadedTopLevel {
  ruleSources: Record<string, string>;
  managedDeny: string[];
}

export function loadedOf<Loaded extends LoadedEntry | LoadedTopLevel>(value: unknown): Loaded | undefined {
  return (value as { [LOADED]?: Loaded } | undefined)?.[LOADED];
}

export function markLoaded<Value extends object>(value: Value, loaded: LoadedEntry | LoadedTopLevel): Value {
  return { ...value, [LOADED]: loaded };
}
