import { setImmediate } from 'node:timers/promises';
import type { LinkEvent } from '../../machines/ports.js';
import type { Settings } from '../config/spec.js';
import type { Cause } from '../contract/registry.js';
import { within } from '../mcp/errand.js';
import type { Link } from '../mcp/link.js';
import type { Session } from '../mcp/session.js';
import { formatDuration } from '../text/printable.js';

/** Finds a server that has frozen, and leaves one alone that is only busy or ignores pings. */
export function watchLiveness(
  link: Link,
  session: Session,
  settings: () => Settings,
  send: (event: LinkEvent) => void,
): { reschedule(): void; stop(): void } {
  let timer: NodeJS.Timeout | undefined;
  let probing = false;
  let stopped = false;

  function schedule(): void {
    const dueInMs = link.heardAt + settings().healthIntervalMs - performance.now();
    if (dueInMs <= 0) void check(false);
    else timer = setTimeout(schedule, dueInMs);
  }

  async function check(needsAnswer: boolean): Promise<void> {
    if (probing || stopped) return;
    probing = true;
    clearTimeout(timer);
    const cause = await findSilence(needsAnswer);
    link.onMessage = undefined;
    probing = false;
    if (stopped) return;
    if (cause) return link.lost({ cause });
    link.heardAt = performance.now();
    send({ type: 'HEARD' });
    schedule();
  }

  async function findSilence(needsAnswer: boolean): Promise<Cause | undefined> {
    const { heardAt } = link;
    let isAlive = false;
    const heard = new Promise<void>((resolve) => {
      link.onMessage = (isAnswer) => {
        if (needsAnswer && !isAnswer) return;
        isAlive = true;
        resolve();
      };
    });
    const probe = async (method: string) => {
      const asked = within(settings().healthTimeoutMs, (waiter) => session.ask(method, {}, waiter));
      const reply = await Promise.race([asked, heard]);
      // If it was this process that stood still, the answer is waiting to be read.
      if (reply?.fault) await setImmediate();
      isAlive ||= reply?.fault?.code === 'overloaded' || reply?.fault?.delivery === 'answered';
      return reply?.fault;
    };

    await probe(session.probeMethod);
    if (isAlive || stopped) return undefined;
    send({ type: 'SILENT' });
    const fault = await probe('tools/list');
    // A server that does one thing at a time is silent during a long call.
    if (!isAlive) await Promise.race([link.drained(), heard]);
    if (isAlive) return undefined;
    return fault && fault.code !== 'cancelled' ? fault.cause : frozen(performance.now() - heardAt);
  }

  // A server whose requests are stuck may still log on a timer, so after an unanswered call only an answer counts.
  link.onDoubt = () => void check(true);
  schedule();
  return {
    reschedule() {
      if (probing || stopped) return;
      clearTimeout(timer);
      schedule();
    },
    stop() {
      stopped = true;
      clearTimeout(timer);
    },
  };
}

function frozen(silentMs: number): Cause {
  return {
    kind: 'frozen',
    message: `It was silent for ${formatDuration(silentMs)} and answered no probe.`,
    advice: 'If it was only busy, raise healthTimeoutMs or timeoutMs.',
  };
}
