import { unescape as percentDecode } from 'node:querystring';
import type { Registry, ToolEntry } from '../contract/registry.js';
import { replaceMembers, shallowCopy } from '../text/exact-json.js';
import { credentialsIn, credentialsOf } from './credentials.js';
import type { ResolvedConfig } from './spec.js';

/** No real text holds this, so a write that does was copied from a result. */
export const HIDDEN_CREDENTIAL = '[signalbox:hidden-credential]';

const MIN_LENGTH = 4;
const MAX_RECENT = 512;
/** Such as `postgres` or `123456`, which results are full of for other reasons. */
const COMMON_TEXT = /^(.{0,7}|[a-z]{0,12}|\d{0,12})$/is;
const CREDENTIAL_NAME = /(pass(word|wd|phrase)?|pwd|secret|token|key|authorization)$/i;
const BEFORE_A_CREDENTIAL = /((pass(word|wd|phrase)?|pwd|secret|token|key)[\\"']*\s*[=:]|Bearer|Basic)\s*[\\"']*$/i;
const CONTEXT_LENGTH = 40;

/** Hides credentials in what models and clients get. Unlike `Secrets`, it must leave all other data as it is. */
export class CredentialMask {
  #configured: string[] = [];
  /** Callers' own credentials, and tokens, which get replaced. */
  readonly #recent = new Set<string>();
  #longestFirst?: string[];
  #hiddenInLists = new WeakMap<object, unknown>();

  get isEmpty(): boolean {
    return this.#configured.length === 0 && this.#recent.size === 0;
  }

  configure({ servers, gateway, alerts, store }: ResolvedConfig): void {
    const clients = Object.values(gateway.clients);
    const addresses = [store, process.env.HTTPS_PROXY, process.env.HTTP_PROXY, ...alerts.map(({ url }) => url)];
    this.#configured = [
      ...servers.flatMap(({ target }) => credentialsOf(target)),
      ...clients
        .flatMap(({ token, variables }) => Object.entries({ ...variables, token }))
        .flatMap((it) => credentialsIn(...it)),
      ...addresses.flatMap((address) => credentialsIn('', address ?? '')),
      ...alerts.flatMap(({ secret }) => secret || []),
    ];
    this.#noteChange();
  }

  add(credentials: string[]): void {
    for (const credential of credentials) {
      if (!this.#recent.delete(credential)) this.#noteChange();
      this.#recent.add(credential);
      if (this.#recent.size > MAX_RECENT) this.#recent.delete(this.#recent.values().next().value as string);
    }
  }

  /** Returns the value itself if it holds no credential, and else a copy. `name` is the key that it stands under. */
  hide<Value>(value: Value, name = ''): Value {
    if (typeof value === 'string') return this.#hideInText(value, name) as Value;
    if (typeof value !== 'object' || value === null) return value;
    return (replaceMembers(value as Record<string, unknown>, this.#hideInMember, shallowCopy) ?? value) as Value;
  }

  readonly #hideInMember = (member: unknown, key: string | number) =>
    this.hide(member, typeof key === 'string' ? key : '');

  hideInSnapshot(snapshot: Registry): Registry {
    return this.#hideInListed(snapshot, 3);
  }

  hideInTool(tool: ToolEntry): ToolEntry {
    return this.#hideInListed(tool, 1);
  }

  /** What is listed is frozen, so each part is searched once. The definitions lie `depth` levels down. */
  #hideInListed<Listed extends object>(listed: Listed, depth: number): Listed {
    if (this.isEmpty) return listed;
    let hidden = this.#hiddenInLists.get(listed) as Listed | undefined;
    if (!hidden) {
      hidden = depth === 0 ? this.hide(listed) : this.#hideInMembers(listed, depth - 1);
      if (hidden !== listed) Object.freeze(hidden);
      this.#hiddenInLists.set(listed, hidden);
    }
    return hidden;
  }

  #hideInMembers<Listed extends object>(listed: Listed, depth: number): Listed {
    const changed = Object.entries(listed).flatMap(([key, member]) => {
      const hidden = typeof member === 'object' && member ? this.#hideInListed(member, depth) : member;
      return hidden === member ? [] : [[key, hidden]];
    });
    return changed.length === 0 ? listed : Object.assign(shallowCopy(listed), Object.fromEntries(changed));
  }

  #noteChange(): void {
    this.#longestFirst = undefined;
    this.#hiddenInLists = new WeakMap();
  }

  #hideInText(text: string, name: string): string {
    this.#longestFirst ??= [...new Set([...this.#configured, ...this.#recent].flatMap(formsOf))]
      .filter(({ length }) => length >= MIN_LENGTH)
      .sort((a, b) => b.length - a.length);
    if (text.length < (this.#longestFirst.at(-1)?.length ?? 0)) return text;
    let hidden = text;
    for (const credential of this.#longestFirst) {
      if (!hidden.includes(credential)) continue;
      const isCertain = !COMMON_TEXT.test(credential) || (text === credential && CREDENTIAL_NAME.test(name));
      hidden = hidden.replaceAll(credential, (_, at: number, whole: string) =>
        isCertain || standsAsCredential(whole, at, at + credential.length) ? HIDDEN_CREDENTIAL : credential,
      );
    }
    return hidden;
  }
}

export function holdsHiddenCredential(value: unknown): boolean {
  if (typeof value === 'string') return value.includes(HIDDEN_CREDENTIAL);
  if (typeof value !== 'object' || value === null) return false;
  if (Array.isArray(value)) return value.some(holdsHiddenCredential);
  for (const key in value) if (holdsHiddenCredential(value[key as keyof typeof value])) return true;
  return false;
}

/** As it is, and as it would stand in a URL or in JSON. */
function formsOf(credential: string): string[] {
  const inUrl = encodeURIComponent(Buffer.from(credential).toString());
  return [credential, percentDecode(credential), inUrl, JSON.stringify(credential).slice(1, -1)];
}

function standsAsCredential(text: string, start: number, end: number): boolean {
  const before = text.slice(Math.max(0, start - CONTEXT_LENGTH), start);
  const after = text[end] ?? '';
  return (before.endsWith(':') && after === '@') || (BEFORE_A_CREDENTIAL.test(before) && !/\w/.test(after));
}
