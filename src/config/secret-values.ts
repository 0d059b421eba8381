import { unescape as percentDecode } from 'node:querystring';
import type { Target } from './spec.js';

const SECRET_NAME = /token|secret|passw|pass(?![a-z])|key(?![a-z])|auth(?!ors?$)|credential|cookie|signature/i;
const HARMLESS_NAME =
  /(^|[-_.])(host(name)?|domain|region|model|user(name)?|lang|locale|level|mode|version|tz|accept|type|agent|env)$/i;
const HARMLESS_WORD =
  /^(true|false|null|none|undefined|production|development|staging|enabled|disabled|required|optional|localhost)$/i;
const PATH = /^(~?\/|\.\.?[/\\]|[A-Za-z]:[/\\]|\\\\)/;
const PATH_NAME = /(file|path|dir|credentials)$/i;
const NUMBER_OR_ADDRESS = /^(\d{1,9}|(localhost|\d{1,3}(\.\d{1,3}){3})(:\d+)?)$/;
const TOKEN_IN_PATH = /^(?=.*\d)[\w.~=+-]{20,}$/;
const MIN_NAMED_LENGTH = 4;
const MIN_LENGTH = 8;

/** What must be hidden of a target. */
export function secretsOf(target: Target): string[] {
  if (target.type === 'stdio') return [...secretsAmong(target.env), ...secretsInArguments(target.args)];
  if (!('url' in target)) return [];
  const oauth = Object.entries(target.oauth ?? {}).filter(([key]) => /secret|private/i.test(key));
  return [...secretsInUrl(target.url), ...secretsAmong(target.headers), ...secretsAmong(Object.fromEntries(oauth))];
}

/** What must be hidden of a named value. Hiding a short or everyday one would garble messages and protect nothing. */
export function secretsIn(name: string, written: string): string[] {
  const value = written.trim();
  if (HARMLESS_WORD.test(value)) return [];
  const credential = /^(?:Bearer|Basic|Token) +(\S{4,})$/i.exec(value)?.[1];
  if (credential) return [credential];
  if (isUrl(value)) return secretsInUrl(value);
  if (SECRET_NAME.test(name)) {
    const isHarmless = (PATH.test(value) && PATH_NAME.test(name)) || (/tokens/i.test(name) && /^\d+$/.test(value));
    return value.length < MIN_NAMED_LENGTH || isHarmless ? [] : [value];
  }
  const isHarmless = HARMLESS_NAME.test(name) || PATH.test(value) || NUMBER_OR_ADDRESS.test(value);
  return value.length < MIN_LENGTH || isHarmless ? [] : [value];
}

export function secretsInUrl(text: string): string[] {
  // By hand, since a database's list of hosts or a variable for the host makes no valid URL, and still has secrets.
  const [, authority = '', pathname = '', query = ''] = /^[^/]*\/\/([^/?#]*)([^?#]*)\??([^#]*)/.exec(text) ?? [];
  const [username = '', password] = authority.slice(0, Math.max(0, authority.lastIndexOf('@'))).split(/:(.*)/s);
  return [
    ...(password
      ? [password, percentDecode(password)].flatMap((form) => secretsIn('password', form))
      : secretsIn('', username)),
    ...pathname.split('/').filter((part) => TOKEN_IN_PATH.test(part)),
    ...[...new URLSearchParams(query)].flatMap(([name, value]) => secretsIn(name, value)),
  ];
}

export function secretsInArguments(args: string[]): string[] {
  return args.flatMap((argument, index) => secretsInArgument(argument, args[index - 1]));
}

function secretsAmong(values: Record<string, unknown>): string[] {
  return Object.entries(values).flatMap(([name, value]) => (typeof value === 'string' ? secretsIn(name, value) : []));
}

/** A URL, `--api-key VALUE`, `--token=VALUE`, `API_KEY=VALUE` or `Authorization: VALUE`. */
export function secretsInArgument(argument: string, before: unknown): string[] {
  if (isUrl(argument)) return secretsInUrl(argument);
  const previous = typeof before === 'string' ? before : '';
  const follows = /^--?(?!-?no-)[\w-]+$/.test(previous) && !argument.startsWith('-');
  if (follows && SECRET_NAME.test(previous)) return secretsIn(previous, argument);
  const [, name = '', value = ''] = /^([\w-]+)[=:](.*)$/s.exec(argument) ?? [];
  return SECRET_NAME.test(name) || isUrl(value) ? secretsIn(name, value) : [];
}

export function isSecretName(name: string): boolean {
  return SECRET_NAME.test(name);
}

export function isUrl(text: string): boolean {
  return /^[a-z][\w+.-]{0,30}:\/\//i.test(text);
}
