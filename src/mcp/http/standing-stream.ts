import type { StreamableHTTPClientTransport, StreamableHTTPClientTransportOptions } from '@modelcontextprotocol/client';
import { retryAfterDelay } from '../../../machines/backoff.js';
import { keepOpen } from '../reopen.js';
import { HttpFailure } from './faults.js';

const NOT_OFFERED = [200, 400, 403, 404, 405, 406, 501];
const ONCE = { initialReconnectionDelay: 0, maxReconnectionDelay: 0, reconnectionDelayGrowFactor: 1, maxRetries: 1 };

interface StandingStream {
  signal: AbortSignal;
  open(options: StreamableHTTPClientTransportOptions): StreamableHTTPClientTransport;
  onGap(): void;
  onFailure(error: unknown): void;
}

/** The older era's optional GET stream. The SDK would give it up after two tries, and tell nobody. */
export function keepStreamOpen({ signal, open, onGap, onFailure }: StandingStream): Promise<void> {
  let lastEventId = '';
  let wasOffered = false;

  async function run(onOpen: () => void): Promise<number | false> {
    let onEnd: (retryMs: number) => void = () => {};
    const ended = new Promise<number>((resolve) => {
      onEnd = resolve;
    });
    // The SDK asks its scheduler when the stream has ended, with the wait that the server named.
    const channel = open({ reconnectionOptions: ONCE, reconnectionScheduler: (_reconnect, ms) => onEnd(ms) });
    try {
      await channel.resumeStream(lastEventId, {
        onresumptiontoken: (id) => {
          lastEventId = id;
        },
      });
      wasOffered = true;
      onOpen();
      return retryAfterDelay(await ended);
    } catch (error) {
      lastEventId = '';
      const cause = error instanceof HttpFailure ? error.fault.cause : undefined;
      // Before it has ever opened, a refusal says nothing about the session or the credentials.
      if (wasOffered && !signal.aborted) onFailure(error);
      else if (NOT_OFFERED.includes(cause?.httpStatus ?? 0)) return false;
      return retryAfterDelay(cause?.retryAfterMs);
    } finally {
      void channel.close();
    }
  }
  return keepOpen({ signal, onGap, run });
}
