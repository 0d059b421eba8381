// The triggers that one runtime works on. What they do is loaded with the first of them.
import { Subject } from 'rxjs';
import { fingerprintsOf } from '../config/identity.js';
import type { TriggerAgent, TriggerSpec } from '../config/trigger-schema.js';
import { resolveSource } from '../config/triggers.js';
import { DRAINING } from '../contract/face.js';
import { internalsOf } from '../contract/internals.js';
import type { ChannelMessage } from '../contract/subscriptions.js';
import { LONGEST_TIMER_MS } from '../contract/timers.js';
import type { Trigger, TriggerHandler, TriggerSource, TriggerStatus } from '../contract/triggers.js';
import type { View } from '../contract/view.js';
import { lazy } from '../process/lazy.js';
import type { Action, RunLog } from '../runs/triggers/action.js';
import { fingerprintOf, isObject } from '../text/json.js';
import { messageOf } from '../text/printable.js';
import { type Parts, partsOf } from './parts.js';

const loadWork = lazy(() => import('../runs/triggers/work.js'));
const loadRecords = lazy(() => import('../runs/triggers/records.js'));
export const loadTriggerRequests = lazy(() => import('../runs/triggers/requests.js'));

/** How long a program's handler is waited for, once it has been told to stop. */
const HANDLER_GRACE_MS = { least: 1000, byDefault: 20_000 };
const MAX_OVERHEARD = 1000;

/** The agent stands above the runtime, so whoever runs a config's triggers brings it. */
type AgentAction = (view: View, agent: TriggerAgent | undefined) => Action;

interface Worker {
  spec: TriggerSpec;
  handler?: TriggerHandler;
  /** Changes when the trigger, or where its server leads, does. */
  setup: string;
  changes$: Subject<void>;
  stop(graceMs?: number): Promise<void>;
}

export function addTrigger(view: View, name: string, source: TriggerSource, handler: TriggerHandler): Trigger {
  if (typeof name !== 'string' || !isObject(source) || typeof handler !== 'function')
    throw new TypeError('Expected addTrigger(name, source, handler), with a string, an object and a function.');
  const parts = partsOf(view);
  const spec = resolveSource(name, source);
  const triggers = triggersOf(view);
  triggers.add(spec, handler);
  return {
    status: async () => (await (await loadTriggerRequests()).listTriggers(parts, name))[0] as TriggerStatus,
    send: async (data, { id } = {}) => (await loadTriggerRequests()).sendEvent(parts, name, data, id),
    close: () => triggers.remove(spec),
  };
}

/** Where there is no trigger, `status` and the metrics load nothing for them. */
export async function statusOfTriggers(parts: Parts): Promise<TriggerStatus[]> {
  const hasOwn = parts.triggers !== undefined || parts.config.triggers.length > 0;
  if (!hasOwn && (await parts.store.list((await loadRecords()).TRIGGER)).length === 0) return [];
  return (await loadTriggerRequests()).listTriggers(parts);
}

/** Runs the config's triggers, through its reloads, until the runtime closes. Returns their names. */
export function workOnConfig(view: View, agentAction: AgentAction, log?: RunLog): string[] {
  triggersOf(view).followConfig(agentAction, log);
  return partsOf(view).config.triggers.map(({ name }) => name);
}

function triggersOf(view: View): Triggers {
  const parts = partsOf(view);
  if (parts.router.running.isClosing) throw new Error('The runtime is closed.');
  parts.triggers ??= new Triggers(view);
  return parts.triggers as Triggers;
}

class Triggers {
  readonly #view: View;
  readonly #parts: Parts;
  readonly #workers = new Map<string, Worker>();
  readonly #ending = new Set<Promise<void>>();
  #agentAction: AgentAction | undefined;
  #log: RunLog | undefined;

  constructor(view: View) {
    this.#view = view;
    this.#parts = partsOf(view);
  }

  specs(): TriggerSpec[] {
    return [...this.#workers.values()].flatMap(({ spec, handler }) => (handler ? spec : []));
  }

  add(spec: TriggerSpec, handler: TriggerHandler): void {
    if (this.#workers.has(spec.name)) throw new TypeError(`There is a trigger named "${spec.name}" already.`);
    this.#start(spec, handler);
  }

  async remove(spec: TriggerSpec): Promise<void> {
    const worker = this.#workers.get(spec.name);
    await (worker?.spec === spec ? worker.stop() : Promise.all(this.#ending));
  }

  followConfig(agentAction: AgentAction, log?: RunLog): void {
    this.#log = log;
    this.#agentAction = agentAction;
    this.configure();
  }

  /** Touches only the triggers that the new config changes. */
  configure(): void {
    const written = this.#agentAction ? this.#parts.config.triggers : [];
    for (const worker of [...this.#workers.values()]) {
      const spec = worker.handler ? worker.spec : written.find(({ name }) => name === worker.spec.name);
      if (spec && this.#setupOf(spec) === worker.setup) continue;
      const stopped = worker.stop();
      if (spec) this.#start(spec, worker.handler, stopped);
    }
    for (const spec of written) if (!this.#workers.has(spec.name)) this.#start(spec);
  }

  wake(name: string): void {
    this.#workers.get(name)?.changes$.next();
  }

  async close(drainMs: number): Promise<void> {
    for (const worker of [...this.#workers.values()]) void worker.stop(Math.max(drainMs, HANDLER_GRACE_MS.least));
    await Promise.all(this.#ending);
  }

  #start(spec: TriggerSpec, handler?: TriggerHandler, after?: Promise<void>): void {
    const view = this.#view;
    const [stopping, abandon] = [new AbortController(), new AbortController()];
    const overheard = overhear(view, spec);
    const changes$ = new Subject<void>();
    const work = async () => {
      const [{ workOn, handlerAction, logged, scriptAction }] = await Promise.all([loadWork(), after]);
      const log: RunLog = (run, line) => this.#log?.(run, this.#parts.observer.redact(line));
      const script = scriptAction(view, spec.script ?? '', log);
      const agent = this.#agentAction?.(view, spec.agent);
      const action = handler
        ? handlerAction(view, handler, abandon.signal)
        : logged(eitherOf(spec, script, agent as Action), log);
      await workOn(view, { spec, action, signal: stopping.signal, overheard, changes$ });
    };
    const ended = work()
      .catch((error) => this.#parts.observer.warn(`The trigger "${spec.name}" has failed. ${messageOf(error)}`))
      .finally(overheard);
    const stop = (graceMs = HANDLER_GRACE_MS.byDefault) => {
      this.#workers.delete(spec.name);
      stopping.abort(DRAINING);
      const timer = setTimeout(() => abandon.abort(), Math.min(graceMs, LONGEST_TIMER_MS));
      this.#ending.add(ended);
      return ended.then(() => {
        clearTimeout(timer);
        this.#ending.delete(ended);
      });
    };
    this.#workers.set(spec.name, { spec, handler, setup: this.#setupOf(spec), changes$, stop });
  }

  #setupOf(spec: TriggerSpec): string {
    const { servers, namespace } = this.#parts.config;
    const server = servers.find(({ name }) => name === spec.server);
    return fingerprintOf([spec, namespace.id, server ? fingerprintsOf(server).exact : null]);
  }
}

/** A run goes on as what it began as, also after its trigger has been given the other kind of action. */
function eitherOf(spec: TriggerSpec, script: Action, agent: Action): Action {
  return {
    begin: (event) => (spec.agent ? agent : script).begin(event),
    proceed: (run, signal) => (run.record.kind === 'script' ? script : agent).proceed(run, signal),
  };
}

/** A channel may speak as soon as its server has started, which can be before the trigger has its lease. */
function overhear(view: View, { channel, server }: TriggerSpec): () => ChannelMessage[] {
  const heard: ChannelMessage[] = [];
  const listening =
    channel &&
    internalsOf(view).subscriptions.channels$.subscribe(
      (message) => message.server === server && heard.length < MAX_OVERHEARD && heard.push(message),
    );
  return () => {
    listening?.unsubscribe();
    return heard.splice(0);
  };
}
