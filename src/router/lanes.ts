import type { ResolvedConfig, Settings } from '../config/spec.js';
import type { Load } from '../contract/internals.js';
import type { Call } from './call.js';
import { refusal } from './failure.js';

/** The calls for one server: at most `maxConcurrent` run, and at most `maxQueued` more wait, in order. */
export class Lane {
  admitted = 0;
  running = 0;
  private readonly queue = new Map<Call, () => void>();

  constructor(public settings: Settings) {}

  /** Gives a promise only if the call has to wait. */
  takeSlot(call: Call): Promise<void> | undefined {
    if (this.running < this.settings.maxConcurrent && this.queue.size === 0) return this.seat(call);
    const turn = new Promise<void>((resolve) => this.queue.set(call, resolve));
    return call.wait(`a free slot (maxConcurrent is ${this.settings.maxConcurrent})`, turn);
  }

  leave(call: Call): void {
    this.admitted--;
    if (call.holdsSlot) this.running--;
    else this.queue.delete(call);
    if (this.queue.size > 0) this.fillSlots();
  }

  /** A reload may have raised `maxConcurrent`. */
  adopt(settings: Settings): void {
    this.settings = settings;
    this.fillSlots();
  }

  private seat(call: Call): undefined {
    this.running++;
    call.holdsSlot = true;
  }

  private fillSlots(): void {
    for (const [next, proceed] of this.queue) {
      if (this.running >= this.settings.maxConcurrent) break;
      this.queue.delete(next);
      this.seat(next);
      proceed();
    }
  }
}

export class Lanes {
  private readonly lanes = new Map<string | null, Lane>();

  /** Counts a call in from its start, so that those who wait for a slow server are bounded too. */
  admit(server: string | null, settings: Settings): Lane {
    let lane = this.lanes.get(server);
    if (!lane) {
      lane = new Lane(settings);
      this.lanes.set(server, lane);
    }
    lane.settings = settings;
    if (lane.admitted >= settings.maxConcurrent + settings.maxQueued) {
      const whose = server === null ? 'The built-in tools have' : `The server "${server}" has`;
      throw refusal('overloaded', `${whose} ${lane.admitted} calls running or waiting, and maxQueued allows no more.`);
    }
    lane.admitted++;
    return lane;
  }

  /** Forgets the unused lanes, and gives the others their new limits. */
  configure({ servers, defaults }: ResolvedConfig): void {
    const settings = new Map<string | null, Settings>(servers.map(({ name, settings }) => [name, settings]));
    for (const [server, lane] of this.lanes) {
      if (lane.admitted === 0) this.lanes.delete(server);
      else lane.adopt(settings.get(server) ?? defaults);
    }
  }

  load(): Load['servers'] {
    const loads = [...this.lanes].flatMap(([server, { running, admitted }]) =>
      server === null ? [] : [[server, { running, queued: admitted - running }]],
    );
    return Object.fromEntries(loads);
  }
}
