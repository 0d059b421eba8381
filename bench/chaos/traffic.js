import { setTimeout as sleep } from 'node:timers/promises';

const CALL_EVERY_MS = 5;
const SLOW_SHARE = 0.3;
const LONGEST_WORK_MS = 400;
const ABORTED_SHARE = 0.03;
const LAST_CALLS_MS = 15_000;

/** Steady calls to random servers, whether or not earlier ones have ended. Each has a text of its own. */
export class Traffic {
  /** A call that has settled has `ms`, and `reply` or `error`. */
  calls = [];
  #running = new Set();
  #timer;

  constructor(runtime, targets, random) {
    this.#timer = setInterval(() => {
      const running = this.#call(runtime, random.pick(targets).name, random);
      this.#running.add(running);
      running.then(() => this.#running.delete(running));
    }, CALL_EVERY_MS);
  }

  async stop() {
    clearInterval(this.#timer);
    await Promise.race([Promise.all(this.#running), sleep(LAST_CALLS_MS, undefined, { ref: false })]);
  }

  async #call(runtime, server, random) {
    const call = { text: `${server}#${this.calls.length}` };
    this.calls.push(call);
    const delayMs = random() < SLOW_SHARE ? Math.ceil(random() * LONGEST_WORK_MS) : 0;
    const signal = random() < ABORTED_SHARE ? AbortSignal.timeout(Math.floor(random() * 20)) : undefined;
    const startedAt = performance.now();
    const outcome = await runtime.call(`mcp__${server}__echo`, { text: call.text, delayMs }, { signal });
    call.ms = performance.now() - startedAt;
    if (outcome.ok) call.reply = outcome.result.content[0].text;
    else call.error = outcome.error;
  }
}
