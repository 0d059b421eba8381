// This function runs inside the sandbox, from its source text. So it can use nothing outside itself.
// biome-ignore-all lint/suspicious/noExplicitAny: a script may pass anything.

export interface WriterHints {
  /** Whether the script's code has these words. */
  mayHoldSymbols: boolean;
  mayHoldToJson: boolean;
  /** False if each null in the JSON was one in the value. For a large value, the host tells that faster than a loop here. */
  mayHaveOddNulls(value: unknown, json: string): boolean;
}

/**
 * Makes the function that writes a call's arguments or a script's value as JSON, and throws where JSON would change them.
 * A replacer would double the time for large data. So other objects are caught by a `toJSON` on their prototypes, and the
 * members are gone through only if one of them may have been lost.
 */
export function exactWriter(stringify: (value: unknown) => string | undefined, hints: WriterHints) {
  const LARGE_LENGTH = 4096;
  let writing: 'arguments' | 'value' | undefined;

  function refuse(what: string, key: unknown): never {
    const whole = writing === 'value' ? "The script's value" : "A call's arguments";
    const advice = what === 'a promise' ? ' Await it first.' : '';
    throw new TypeError(
      `${whole} must be JSON, which cannot hold ${what}${key === '' ? '' : ` (at "${key}")`}.${advice}`,
    );
  }

  /** A returned value is only read, so it may be shown in JSON's terms. A tool gets nothing that it was not given. */
  function guard(prototype: object, what: string, show?: (it: any, key: string) => unknown): void {
    function toJSON(this: unknown, key: string) {
      if (!writing) return this;
      return show && writing === 'value' ? show(this, key) : refuse(what, key);
    }
    Object.defineProperty(prototype, 'toJSON', { value: toJSON, writable: true, configurable: true });
  }

  function showMap(map: Map<unknown, unknown>, key: string): unknown {
    const shown = Object.fromEntries(map);
    const losesKeys = Object.keys(shown).length < map.size || [...map.keys()].some((it) => Object(it) === it);
    return losesKeys ? refuse('a Map with such keys', key) : shown;
  }

  function checkMember(it: any, key: string | number): void {
    const type = typeof it;
    if (type === 'number') {
      if (it - it !== 0) refuse(`${it}`, key);
    } else if (type === 'object') {
      if (it === null) return;
      const shown = typeof it.toJSON === 'function' ? it.toJSON(`${key}`) : it;
      if (shown === null && it instanceof Date) refuse('an invalid Date', key);
      if (typeof shown === 'object' && shown !== null) checkMembers(shown);
      else checkMember(shown, key);
    } else if (type === 'symbol' || type === 'function') refuse(`a ${type}`, key);
    // The results of steps that return nothing make a list of these, which is no reason to fail after the work.
    else if (type === 'undefined' && typeof key === 'number' && writing === 'arguments')
      refuse('undefined in a list', key);
  }

  /** A call for each plain member would cost as much as writing it. */
  function checkMembers(within: object): void {
    const isList = Array.isArray(within);
    const members = isList ? within : Object.values(within);
    let names: string[] | undefined;
    for (let at = 0, { length } = members; at < length; at++) {
      const it = members[at];
      if (typeof it === 'string' || it === null || (typeof it === 'number' && it - it === 0)) continue;
      if (typeof it === 'object' && !it.toJSON) checkMembers(it);
      else if (typeof it !== 'boolean') {
        names ??= isList ? [] : Object.keys(within);
        checkMember(it, names[at] ?? at);
      }
    }
  }

  function mayHaveLost(value: unknown, json: string): boolean {
    if (hints.mayHoldSymbols) return true;
    if (!json.includes('null')) return false;
    return json.length < LARGE_LENGTH || hints.mayHoldToJson || hints.mayHaveOddNulls(value, json);
  }

  const { getPrototypeOf } = Object;
  guard(Promise.prototype, 'a promise');
  guard(Function.prototype, 'a function');
  guard(Map.prototype, 'a Map', showMap);
  guard(Set.prototype, 'a Set', (set) => [...set]);
  guard(Error.prototype, 'an Error', (error) => ({ ...error, message: error.message }));
  guard(getPrototypeOf(Uint8Array.prototype), 'a typed array');
  guard(getPrototypeOf(getPrototypeOf([].values())), 'an iterator');
  guard(getPrototypeOf(getPrototypeOf(async function* () {}.prototype)), 'an iterator');
  for (const type of [RegExp, WeakMap, WeakSet, ArrayBuffer, DataView]) guard(type.prototype, `this ${type.name}`);

  return (value: unknown, as: typeof writing): string | undefined => {
    writing = as;
    try {
      const json = stringify(value);
      if (json === undefined || mayHaveLost(value, json)) checkMember(value, '');
      return json;
    } finally {
      writing = undefined;
    }
  };
}
