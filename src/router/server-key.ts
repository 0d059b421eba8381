// A tool's `keyArgument`: the argument in which its server takes an idempotency key of its own.
import { randomUUID } from 'node:crypto';
import type { ToolEntry } from '../contract/registry.js';
import type { Entry } from '../ledger/entry.js';
import { shallowCopy } from '../text/exact-json.js';
import { isObject } from '../text/json.js';
import type { Call } from './call.js';
import { refusal } from './failure.js';

/** Servers forget their keys. Stripe, whose scheme most follow, promises this long. */
const REMEMBERED_MS = 24 * 3_600_000;

type ServerKey = NonNullable<Entry['serverKey']>;

/** Takes a program's own value out of the arguments, which are checked against a schema without it, or makes one. */
export function takeServerKey(call: Call, { definition, original }: ToolEntry, argument: string): void {
  const { properties = {}, additionalProperties } = definition.inputSchema;
  // A server that dropped the argument would run every repeat.
  if (!original && Object.keys(properties).length > 0 && !additionalProperties) {
    const what = `The config names "${argument}" as the keyArgument of ${call.name}, which has no such argument.`;
    throw refusal('denied', what, 'Tell the user to correct the config.');
  }
  if (!isObject(call.args)) return;
  const others = shallowCopy(call.args);
  // A model that makes one up could use it twice, and the server would drop the second write.
  const given = call.face.isForModel ? undefined : others[argument];
  delete others[argument];
  call.args = others;
  call.serverKey ??= { argument, value: given ?? randomUUID(), at: Date.now() };
}

export function argumentsToSend({ args, serverKey }: Call): unknown {
  return serverKey ? Object.assign(shallowCopy(args as object), { [serverKey.argument]: serverKey.value }) : args;
}

/** Whether a try with this key would run at most once together with the earlier ones. */
export function isRemembered(serverKey: ServerKey | undefined): serverKey is ServerKey {
  return serverKey !== undefined && Date.now() < serverKey.at + REMEMBERED_MS;
}
