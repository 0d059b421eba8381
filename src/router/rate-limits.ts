import type { RateLimit } from '../config/spec.js';
import { formatDuration } from '../text/printable.js';
import { type Call, INTERRUPTED } from './call.js';
import { refusal } from './failure.js';

/** The rate limits of servers and tools. All instances of a server share its limits. */
export class RateLimits {
  readonly #limiters = new Map<string, RateLimiter>();
  readonly #entered = new Map<Call, RateLimiter[]>();

  /** Returns a promise only if a limit applies. */
  takeTurn(call: Call): Promise<void> | undefined {
    return call.toolSettings?.rateLimit || call.spec?.settings.rateLimit ? this.#takeTurns(call) : undefined;
  }

  noteSent(call: Call): void {
    if (this.#entered.size === 0) return;
    for (const limiter of this.#entered.get(call) ?? []) limiter.noteSent(call);
    this.#entered.delete(call);
  }

  /** A turn that was not used is free again at once. */
  leave(call: Call): void {
    if (this.#entered.size === 0) return;
    for (const limiter of this.#entered.get(call) ?? []) limiter.leave(call);
    this.#entered.delete(call);
  }

  /** The tool's comes first, so that a call which waits for it holds none of the server's turns. */
  async #takeTurns(call: Call): Promise<void> {
    const { server, tool, toolSettings, spec } = call;
    if (toolSettings?.rateLimit) await this.#take(call, [server, tool?.definition.name], toolSettings.rateLimit);
    if (spec?.settings.rateLimit) await this.#take(call, [server], spec.settings.rateLimit);
  }

  async #take(call: Call, subject: unknown[], limit: RateLimit): Promise<void> {
    const key = JSON.stringify(subject);
    const limiter: RateLimiter = this.#limiters.get(key) ?? new RateLimiter(limit, () => this.#limiters.delete(key));
    this.#limiters.set(key, limiter);
    limiter.limit = limit;
    this.#entered.set(call, [...(this.#entered.get(call) ?? []), limiter]);
    const delayMs = limiter.delayFor(call.caller.id);
    if (delayMs > 0 && delayMs > call.deadline.msLeft) throw tooLate(call, limit, delayMs - call.deadline.msLeft);
    const turn = limiter.take(call);
    if (!turn) return;
    await call.wait('its turn', turn).catch((thrown) => {
      // Other callers have come since, and taken their share.
      throw thrown === INTERRUPTED && call.interruption === 'timeout' ? tooLate(call, limit, 0) : thrown;
    });
  }
}

function tooLate({ name }: Call, { calls, perMs }: RateLimit, retryAfterMs: number) {
  const message = `${name} would get its turn only after its timeout: rateLimit allows ${calls} in ${formatDuration(perMs)}.`;
  return refusal('overloaded', message).causedBy({ retryAfterMs });
}

/**
 * One rate limit. It has `calls` turns, and a turn comes free `perMs` after its call was sent. So calls that got their
 * turns and then waited for their server cannot leave in a burst. Callers that wait are served in rotation.
 */
class RateLimiter {
  readonly #onUnused: () => void;
  /** When the calls of the last `perMs` were sent, oldest first. */
  readonly #sentAt: number[] = [];
  /** They have a turn, and are not yet sent. */
  readonly #holders = new Set<Call>();
  /** By caller, the next to be served first. */
  readonly #queues = new Map<string, Map<Call, () => void>>();
  #timer?: NodeJS.Timeout;

  constructor(
    public limit: RateLimit,
    onUnused: () => void,
  ) {
    this.#onUnused = onUnused;
  }

  /** How long a further call of this caller would wait. */
  delayFor(callerId: string): number {
    this.#serve();
    const own = this.#queues.get(callerId)?.size ?? 0;
    let ahead = this.#holders.size + this.#sentAt.length;
    for (const { size } of this.#queues.values()) ahead += Math.min(size, own + 1);
    const { calls, perMs } = this.limit;
    const now = performance.now();
    const rounds = Math.floor(ahead / calls);
    return rounds === 0 ? 0 : (this.#sentAt[ahead % calls] ?? now) + rounds * perMs - now;
  }

  /** Returns a promise only if the call has to wait. */
  take(call: Call): Promise<void> | undefined {
    if (this.#queues.size === 0 && this.#hasFreeTurn) return void this.#holders.add(call);
    const queue = this.#queues.get(call.caller.id) ?? new Map();
    this.#queues.set(call.caller.id, queue);
    return new Promise((resolve) => queue.set(call, resolve));
  }

  noteSent(call: Call): void {
    if (!this.#holders.delete(call)) return;
    this.#sentAt.push(performance.now());
    this.#serve();
  }

  leave(call: Call): void {
    const queue = this.#queues.get(call.caller.id);
    if (queue?.delete(call) && queue.size === 0) this.#queues.delete(call.caller.id);
    this.#holders.delete(call);
    this.#serve();
    this.#endIfUnused();
  }

  get #hasFreeTurn(): boolean {
    return this.#holders.size + this.#sentAt.length < this.limit.calls;
  }

  #serve(): void {
    const now = performance.now();
    while ((this.#sentAt[0] ?? Infinity) + this.limit.perMs <= now) this.#sentAt.shift();
    // A caller that is put back at the end comes round again in this loop.
    for (const [callerId, queue] of this.#queues) {
      if (!this.#hasFreeTurn) break;
      const [call, proceed] = queue.entries().next().value as [Call, () => void];
      queue.delete(call);
      this.#queues.delete(callerId);
      if (queue.size > 0) this.#queues.set(callerId, queue);
      this.#holders.add(call);
      proceed();
    }
    clearTimeout(this.#timer);
    const [oldest] = this.#sentAt;
    if (oldest === undefined) return;
    const whenFree = () => {
      this.#serve();
      this.#endIfUnused();
    };
    this.#timer = setTimeout(whenFree, Math.ceil(oldest + this.limit.perMs - now)).unref();
  }

  #endIfUnused(): void {
    if (this.#sentAt.length + this.#holders.size + this.#queues.size === 0) this.#onUnused();
  }
}
