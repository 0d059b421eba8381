import { LONGEST_TIMER_MS } from '../contract/timers.js';
import type { Call } from './call.js';

export const TIMED_OUT = Symbol('timed out');

/** Runs the host's code, a hook or a person's turn, under a limit of its own. The call's clock stops meanwhile. */
export async function aside(call: Call, limitMs: number, work: (signal: AbortSignal) => unknown): Promise<unknown> {
  const resume = call.pause();
  const turn = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  const limited = new Promise((resolve, reject) => {
    timer = setTimeout(resolve, Math.min(limitMs, LONGEST_TIMER_MS), TIMED_OUT);
    if (!call.interrupted) Promise.resolve(work(turn.signal)).then(resolve, reject);
  });
  let isAnswered = false;
  try {
    const answer = await call.wait('', limited);
    isAnswered = answer !== TIMED_OUT;
    return answer;
  } finally {
    clearTimeout(timer);
    if (!isAnswered) turn.abort();
    resume();
  }
}
