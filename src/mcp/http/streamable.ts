import { setTimeout as sleep } from 'node:timers/promises';
import {
  type JSONRPCMessage,
  StreamableHTTPClientTransport,
  type StreamableHTTPClientTransportOptions,
} from '@modelcontextprotocol/client';
import { cutOff, malformed } from '../reply.js';
import type { Message, Receiver, Sending, Transport } from '../transport.js';
import type { Endpoint } from './endpoint.js';
import { keepStreamOpen } from './standing-stream.js';

const FAREWELL_MS = 1000;
/** How long a stream may stay open after its reply. Cutting it at once would cost the socket. */
const LINGER_MS = 1000;
const RESUMING = {
  initialReconnectionDelay: 50,
  maxReconnectionDelay: 2000,
  reconnectionDelayGrowFactor: 3,
  maxRetries: 3,
};
const STREAM_ENDED = { kind: 'network', message: 'It ended the response without an answer.' } as const;

/**
 * Streamable HTTP. Each message gets an SDK transport of its own over the shared session, which is cheap and ties
 * every error, stream and server request to the request that it belongs to.
 */
export class StreamableTransport implements Transport {
  readonly kind = 'http';
  private sessionId?: string;
  private protocolVersion?: string;
  private readonly channels = new Set<StreamableHTTPClientTransport>();
  private readonly notices = new Set<Promise<void>>();
  private readonly closing = new AbortController();

  constructor(
    private readonly endpoint: Endpoint,
    private readonly receiver: Receiver,
  ) {}

  send(message: Message, sending?: Sending): Promise<void> {
    const posted = this.post(message, sending);
    if (!sending) {
      this.notices.add(posted);
      void posted.then(() => this.notices.delete(posted));
    }
    return posted;
  }

  setProtocolVersion(version: string): void {
    this.protocolVersion = version;
    this.endpoint.wasGreeted = true;
  }

  listen(onGap: () => void): Promise<void> {
    return keepStreamOpen({
      signal: this.closing.signal,
      onGap,
      onFailure: (error) => this.endpoint.report(error, undefined, undefined),
      open: (options) => this.openChannel({ ...options, fetch: (url, init = {}) => this.endpoint.fetch(url, init) }),
    });
  }

  async close(hurry: boolean): Promise<void> {
    this.closing.abort();
    const patience = new AbortController();
    if (!hurry) await Promise.race([this.takeLeave(), sleep(FAREWELL_MS, undefined, patience)]).catch(() => {});
    patience.abort();
    for (const channel of this.channels) void channel.close();
    await this.endpoint.close();
  }

  private async post(message: Message, sending?: Sending): Promise<void> {
    let unreadable = false;
    let isWhole = false;
    const channel = this.openChannel({
      reconnectionOptions: RESUMING,
      // After `initialized` the SDK would open the standing stream, which is `listen`'s job.
      fetch: async (url, init = {}) => {
        if (!sending && init.method !== 'POST') return new Response(null, { status: 405 });
        const response = await this.endpoint.fetch(url, init, sending);
        isWhole = response.status !== 202 && !/event-stream/i.test(response.headers.get('content-type') ?? '');
        return response;
      },
    });
    let linger: NodeJS.Timeout | undefined;
    const release = () => {
      clearTimeout(linger);
      void channel.close();
    };
    channel.onmessage = (received) => {
      if (message.method === 'initialize') this.sessionId = channel.sessionId;
      if (!('method' in received)) linger ??= setTimeout(release, LINGER_MS).unref();
      // An error without an id can only be about the request whose response this is.
      const isOwnError = sending && 'error' in received && received.id === undefined;
      this.receiver.message(isOwnError ? { ...received, id: message.id } : received, sending);
    };
    channel.onerror = ({ name }) => {
      unreadable ||= name === 'SyntaxError' || name === 'ZodError';
    };
    // A finished request needs no abort, which is slow.
    const forget = () => {
      clearTimeout(linger);
      this.channels.delete(channel);
      if (sending) sending.release = undefined;
    };
    const onRequestStreamEnd = () => {
      forget();
      sending?.fail(unreadable ? malformed('Its reply is not JSON-RPC.') : cutOff(true, STREAM_ENDED));
    };
    if (sending) sending.release = release;
    try {
      await channel.send(message as JSONRPCMessage, { headers: sending?.headers, onRequestStreamEnd });
      if (!sending || linger || isWhole) forget();
      if (isWhole) sending?.fail(malformed('Its reply does not answer the request.'));
    } catch (error) {
      if (this.channels.has(channel)) this.endpoint.report(error, message.id, sending);
      release();
    }
  }

  private openChannel(options: StreamableHTTPClientTransportOptions): StreamableHTTPClientTransport {
    const { sessionId, protocolVersion } = this;
    const channel = new StreamableHTTPClientTransport(this.endpoint.url, { ...options, sessionId, protocolVersion });
    channel.onmessage = (message) => this.receiver.message(message);
    channel.onclose = () => this.channels.delete(channel);
    this.channels.add(channel);
    void channel.start();
    return channel;
  }

  /** Lets cancellations arrive, then ends the session. */
  private async takeLeave(): Promise<void> {
    await Promise.all(this.notices);
    await this.openChannel({ fetch: (url, init = {}) => this.endpoint.fetch(url, init) }).terminateSession();
  }
}
