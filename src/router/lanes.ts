import type { ResolvedConfig, Settings } from '../config/spec.js';
import { FairQueue } from '../process/fair-queue.js';
import type { Call } from './call.js';
import { refusal } from './failure.js';
import type { RunningCalls } from './running-calls.js';

/** How many of a lane's calls are one caller's. */
interface Share {
  admitted: number;
  running: number;
}

/**
 * The calls for one server or instance: at most `maxConcurrent` run, and at most `maxQueued` more wait. A caller's own
 * calls keep their order. A free slot goes to the waiting caller that holds the fewest.
 */
export class Lane {
  admitted = 0;
  running = 0;
  readonly #onEmpty?: () => void;
  readonly #shares = new Map<string, Share>();
  readonly #waiting = new FairQueue<Call>();
  /** What lets each waiting call go on. */
  readonly #proceed = new Map<Call, () => void>();

  constructor(
    readonly server: string | null,
    public settings: Settings,
    onEmpty?: () => void,
  ) {
    this.#onEmpty = onEmpty;
  }

  enter(call: Call): void {
    let share = this.#shares.get(call.caller.id);
    if (!share) {
      share = { admitted: 0, running: 0 };
      this.#shares.set(call.caller.id, share);
    }
    call.lane = this;
    share.admitted++;
    this.admitted++;
  }

  /** Returns a promise only if the call has to wait. */
  takeSlot(call: Call): Promise<void> | undefined {
    const share = this.#shareOf(call);
    if (!share) return call.wait('', Promise.resolve());
    if (this.running < this.settings.maxConcurrent && this.#waiting.size === 0) return this.#seat(call, share);
    const seated = new Promise<void>((resolve) => this.#proceed.set(call, resolve));
    this.#waiting.add([call.caller.id], call);
    return call.wait(`a free slot (maxConcurrent is ${this.settings.maxConcurrent})`, seated);
  }

  /** Between two tries it stays counted in, but others may run. */
  giveUpSlot(call: Call): void {
    const share = this.#shareOf(call);
    if (share) this.#unseat(call, share);
    this.#fillSlots();
  }

  leave(call: Call): void {
    const share = this.#shareOf(call);
    if (!share) return;
    call.lane = undefined;
    share.admitted--;
    this.admitted--;
    this.#unseat(call, share);
    // The last one stays, since its caller is likely to be the next.
    if (share.admitted === 0 && this.#shares.size > 1) this.#shares.delete(call.caller.id);
    if (this.#waiting.size > 0) this.#fillSlots();
    if (this.admitted === 0) this.#onEmpty?.();
  }

  /** The caller that has the most calls here, if that has enough more than this one, and some without a slot. */
  greedierThan(callerId: string): string | undefined {
    let most = (this.#shares.get(callerId)?.admitted ?? 0) + 1;
    let greediest: string | undefined;
    for (const [id, { admitted, running }] of this.#shares)
      if (admitted > most && admitted > running) [most, greediest] = [admitted, id];
    return greediest;
  }

  /** A reload may have raised `maxConcurrent`. */
  adopt(settings: Settings): void {
    this.settings = settings;
    this.#fillSlots();
  }

  /** Nothing, for a call that has left or has had to give way. */
  #shareOf(call: Call): Share | undefined {
    return call.lane === this ? this.#shares.get(call.caller.id) : undefined;
  }

  #seat(call: Call, share: Share): undefined {
    this.running++;
    share.running++;
    call.hasSlot = true;
  }

  #unseat(call: Call, share: Share): void {
    if (call.hasSlot) {
      this.running--;
      share.running--;
      call.hasSlot = false;
    } else if (this.#proceed.delete(call)) this.#waiting.delete([call.caller.id], call);
  }

  #fillSlots(): void {
    while (this.running < this.settings.maxConcurrent && this.#waiting.size > 0) {
      const call = this.#waiting.take((id) => this.#shares.get(id)?.running ?? 0) as Call;
      this.#seat(call, this.#shareOf(call) as Share);
      this.#proceed.get(call)?.();
      this.#proceed.delete(call);
    }
  }
}

export class Lanes {
  readonly #lanes = new Map<string | null, Lane>();
  readonly #calls: RunningCalls;

  constructor(calls: RunningCalls) {
    this.#calls = calls;
  }

  /** Counts a call in from its start, so that those who wait for a slow server are bounded too. */
  admit(call: Call, settings: Settings): Lane {
    const lane = this.#laneOf(call, settings);
    lane.settings = settings;
    if (lane.admitted >= settings.maxConcurrent + settings.maxQueued) this.#makeRoom(lane, call);
    lane.enter(call);
    return lane;
  }

  /** Forgets the unused lanes, and gives the others their new limits. */
  configure({ servers, defaults }: ResolvedConfig): void {
    const settings = new Map<string | null, Settings>(servers.map(({ name, settings }) => [name, settings]));
    for (const [key, lane] of this.#lanes) {
      if (lane.admitted === 0) this.#lanes.delete(key);
      else lane.adopt(settings.get(lane.server) ?? defaults);
    }
  }

  runningOn(server: string): Call[] {
    return this.#calls.all().filter(({ lane, hasSlot }) => hasSlot && lane?.server === server);
  }

  load(): Record<string, { running: number; queued: number }> {
    const loads = new Map<string, { running: number; queued: number }>();
    for (const { server, running, admitted } of this.#lanes.values()) {
      if (server === null) continue;
      const sum = loads.get(server) ?? { running: 0, queued: 0 };
      loads.set(server, { running: sum.running + running, queued: sum.queued + admitted - running });
    }
    return Object.fromEntries(loads);
  }

  #laneOf({ server, caller }: Call, settings: Settings): Lane {
    const isOwn = server !== null && settings.isolate !== undefined;
    const key = isOwn ? `${server}\0${caller.id}` : server;
    let lane = this.#lanes.get(key);
    if (!lane) {
      lane = new Lane(server, settings, isOwn ? () => this.#lanes.delete(key) : undefined);
      this.#lanes.set(key, lane);
    }
    return lane;
  }

  /** A full queue refuses the caller that fills it, and not whoever comes next. */
  #makeRoom(lane: Lane, { caller, server }: Call): void {
    const greediest = lane.greedierThan(caller.id);
    const isSpare = (call: Call) => call.lane === lane && !call.hasSlot && call.caller.id === greediest;
    const displaced = greediest === undefined ? undefined : this.#calls.all().findLast(isSpare);
    if (!displaced) {
      const whose = server === null ? 'The built-in tools have' : `The server "${server}" has`;
      throw refusal('overloaded', `${whose} ${lane.admitted} calls running or waiting, and maxQueued allows no more.`);
    }
    lane.leave(displaced);
    displaced.interrupt('overloaded');
  }
}
