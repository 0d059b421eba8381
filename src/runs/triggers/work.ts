// The life of one trigger in one process: wait for its lease, then read its source and run its events.
import { addAbortListener, setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Observable } from 'rxjs';
import { backoffDelay, STABLE_UPTIME_MS } from '../../../machines/backoff.js';
import type { TriggerSpec } from '../../config/trigger-schema.js';
import { DRAINING } from '../../contract/face.js';
import type { ChannelMessage } from '../../contract/subscriptions.js';
import type { View } from '../../contract/view.js';
import { partsOf } from '../../operations/parts.js';
import type { Lease } from '../../store/lease.js';
import { messageOf } from '../../text/printable.js';
import type { Action } from './action.js';
import { Backlog } from './backlog.js';
import { EventDispatcher } from './dispatcher.js';
import { Intake } from './intake.js';
import { holdOf, TRIGGER } from './records.js';
import { readScript } from './script-action.js';
import { nextTimeOf } from './sources/schedule.js';

export { logged } from './action.js';
export { handlerAction } from './handler-action.js';
export { scriptAction } from './script-action.js';

const STANDBY_MS = 500;
const AFTER_FAILURE = { firstMs: 250, maxMs: 5000 };

export interface Work {
  spec: TriggerSpec;
  action: Action;
  signal: AbortSignal;
  /** Returns the messages that its channel has sent since the trigger was added, once. */
  overheard(): ChannelMessage[];
  /** This process has changed its record, which a watch on the store would tell later. */
  changes$: Observable<void>;
}

/** Lasts until the signal has aborted and no run is under way. It never rejects: after a failure it starts again from the store. */
export async function workOn(view: View, work: Work): Promise<void> {
  const { spec, signal } = work;
  const parts = partsOf(view);
  let lastFailure: string | undefined;
  for (let failures = 0; !signal.aborted; ) {
    const began = Date.now();
    let pauseMs = STANDBY_MS;
    try {
      await checkTrigger(spec);
      const backlog = await Backlog.open(parts, spec);
      const lease = await parts.store.tryHold(holdOf(backlog.key));
      if (lease) await workUnder(lease, view, backlog, work).finally(() => lease.release());
      else await untilFree(view, backlog, work);
      continue;
    } catch (error) {
      if (Date.now() - began > STABLE_UPTIME_MS) [failures, lastFailure] = [0, undefined];
      const failure = messageOf(error);
      if (failure !== lastFailure) parts.observer.warn(`The trigger "${spec.name}" has failed. ${failure}`);
      lastFailure = failure;
      pauseMs = backoffDelay(AFTER_FAILURE, failures++);
    }
    await sleep(pauseMs, undefined, { signal }).catch(() => {});
  }
}

/** Throws for a mistake that shows without a server. */
export async function checkTrigger(spec: TriggerSpec): Promise<void> {
  if (spec.problem) throw new Error(spec.problem);
  if (spec.script !== undefined) await readScript(spec.script);
  if (spec.schedule !== undefined && nextTimeOf(spec, 0) === undefined)
    throw new Error(`The time "${spec.schedule}" never comes.`);
}

async function untilFree(view: View, { key }: Backlog, { signal, overheard }: Work): Promise<void> {
  // They are not for a worker that stands by.
  overheard();
  do await sleep(STANDBY_MS, undefined, { signal }).catch(() => {});
  while (!signal.aborted && (await partsOf(view).store.holderOf(holdOf(key))));
}

async function workUnder(lease: Lease, view: View, backlog: Backlog, work: Work): Promise<void> {
  const { spec, action, overheard } = work;
  const stop = new AbortController();
  const { signal } = stop;
  setMaxListeners(0, signal);
  const failures: unknown[] = [];
  const fail = (error: unknown) => {
    failures.push(error);
    stop.abort(DRAINING);
  };
  const listeners = [
    addAbortListener(work.signal, () => stop.abort(work.signal.reason)),
    addAbortListener(lease.signal, () => fail(lease.signal.reason)),
  ];
  const refresh = () => backlog.refresh().catch(fail);
  const watching = work.changes$.subscribe(refresh);
  watching.add(partsOf(view).store.watch(TRIGGER, backlog.key, refresh));
  await refresh();
  if (!signal.aborted) {
    await Promise.all([
      new Intake(view, spec, backlog, lease.holder.lease).run(signal, overheard).catch(fail),
      new EventDispatcher(view, { spec, backlog, action }, { signal, fail }).run(),
    ]);
  }
  watching.unsubscribe();
  for (const listener of listeners) listener[Symbol.dispose]();
  if (failures.length > 0) throw failures[0];
}
