import { isDeepStrictEqual } from 'node:util';
import type { SnapshotFrom } from 'xstate';
import type { connectionMachine } from '../../machines/connection.js';
import type { ServerSpec } from '../config/spec.js';
import type { Cause, ServerStatus, State } from '../contract/registry.js';
import type { Published } from '../contract/server.js';
import { freeze } from '../text/json.js';

const FALSE_ALARMS_FORGIVEN = 3;

type Snapshot = SnapshotFrom<typeof connectionMachine>;

export interface Circumstances {
  spec: ServerSpec;
  restarts: number;
  stray: string | undefined;
  redact(text: string): string;
}

/** What the machine's snapshot means to the registry. A status that did not change keeps its identity. */
export function project(snapshot: Snapshot, before: Published | undefined, circumstances: Circumstances): Published {
  const { context } = snapshot;
  const state = [...snapshot.tags][0] as State;
  const status = statusOf(
    snapshot,
    state,
    before?.status.state === state ? before.status.since : Date.now(),
    circumstances,
  );
  freeze(status);
  const isConnected = state === 'ready' || state === 'refreshing';
  const isComing = state === 'connecting' || snapshot.matches({ authenticating: 'trying' }) || isConnected;
  return {
    spec: circumstances.spec,
    status: before && isDeepStrictEqual(before.status, status) ? before.status : status,
    catalogue: context.catalogue,
    phase: isConnected && !context.silent ? 'open' : isComing ? 'pending' : 'down',
    outdated: state === 'refreshing' || (isConnected && context.dirty),
    criesWolf: context.fruitlessListings >= FALSE_ALARMS_FORGIVEN,
    attempted: context.attempted,
  };
}

function statusOf({ context }: Snapshot, state: State, since: number, circumstances: Circumstances): ServerStatus {
  const { spec, restarts, stray, redact } = circumstances;
  const { catalogue, cause, listFailure, pid, retryAt } = context;
  const warnings = [
    ...Object.values(catalogue?.warnings ?? {}).flat(),
    ...(listFailure ? [`A list could not be read, and will be tried again. ${listFailure}`] : []),
    ...(stray ? [stray] : []),
  ];
  const isDown = state === 'failed' || state === 'connecting' || state === 'authenticating';
  return withoutUndefined({
    state,
    since,
    pid,
    required: spec.settings.required || undefined,
    cause: cause && withoutSecrets(cause, redact),
    retryAt,
    stale: (catalogue && (isDown || listFailure !== undefined)) || undefined,
    restarts: restarts || undefined,
    ...catalogue?.profile,
    instructions: catalogue?.profile.instructions && redact(catalogue.profile.instructions),
    warnings: warnings.length > 0 ? warnings.map(redact) : undefined,
    held: catalogue?.held.length ? catalogue.held : undefined,
  });
}

function withoutSecrets(cause: Cause, redact: (text: string) => string): Cause {
  const message = redact(cause.message);
  return withoutUndefined({ ...cause, message, stderr: cause.stderr && redact(cause.stderr) });
}

function withoutUndefined<Value extends object>(value: Value): Value {
  return Object.fromEntries(Object.entries(value).filter(([, member]) => member !== undefined)) as Value;
}
