import { pathToFileURL } from 'node:url';
import { isObject } from '../text/json.js';
import { checkEntry, type Warn } from './check.js';
import { EntryError } from './errors.js';
import { type LoadedEntry, loadedOf } from './loaded.js';
import { type ServerEntry, settingsSchema } from './schema.js';
import { secretsInUrl, secretsOf } from './secret-values.js';
import type { ServerSpec, Settings, Target } from './spec.js';
import { targetOf } from './target.js';
import { Expansion, plainSyntax } from './variables.js';

/** Never throws: an entry that cannot be used gets an `unusable` target. */
export function resolveServer(name: string, written: unknown, defaults: Settings, warn: Warn): ServerSpec {
  const loaded = loadedOf<LoadedEntry>(written);
  const isDisabled = isObject(written) && written.disabled === true;
  let entry: ServerEntry = {};
  const specWith = (target: Target, secrets: string[] = []) => specOf(name, entry, defaults, target, secrets);
  try {
    if (loaded?.problem === undefined && isDisabled) return specWith({ type: 'disabled' });
    entry = checkEntry(loaded?.problem ? { ...(written as object), command: '-' } : written, warn);
    if (loaded?.problem) throw new EntryError(loaded.problem);
    const expansion = new Expansion(plainSyntax(process.env));
    if (!loaded) entry = expansion.entry(entry);
    if (expansion.problem) throw new EntryError(expansion.problem);
    const target = targetOf(entry);
    const inUrl = 'url' in target ? secretsInUrl(entry.url ?? '') : [];
    return specWith(target, [...(loaded?.secrets ?? []), ...expansion.secrets, ...inUrl, ...secretsOf(target)]);
  } catch (error) {
    if (!(error instanceof EntryError)) throw error;
    if (isObject(written) && written.required === true) entry = { ...entry, required: true };
    return specWith({ type: 'unusable', problem: loaded?.problem ?? error.message });
  }
}

/** `base`, with those settings that `source` has. */
export function withSettings(base: Settings, source: Partial<Settings>): Settings {
  const own = Object.entries(source).filter(([key, value]) => value !== undefined && key in settingsSchema.shape);
  return { ...base, ...Object.fromEntries(own) };
}

function specOf(name: string, entry: ServerEntry, defaults: Settings, target: Target, secrets: string[]): ServerSpec {
  const { protocol, roots, includeTools, excludeTools = [], tools, alwaysLoad = false } = entry;
  const settings = withSettings(defaults, entry);
  return {
    name,
    target,
    settings: { ...settings, maxTimeoutMs: Math.max(settings.maxTimeoutMs, settings.timeoutMs) },
    ...(protocol && { protocol }),
    ...(roots && { roots: roots.map(rootOf) }),
    ...(includeTools && { includeTools }),
    excludeTools,
    // Without a prototype, a tool named `constructor` finds no settings here.
    tools: Object.assign(Object.create(null), tools),
    alwaysLoad,
    secrets: [...new Set(secrets)],
  };
}

function rootOf(root: string | { uri: string; name?: string }): { uri: string; name?: string } {
  if (typeof root !== 'string') return root;
  return { uri: root.startsWith('file://') ? root : pathToFileURL(root).href };
}
