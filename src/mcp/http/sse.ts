import { type JSONRPCMessage, SSEClientTransport, SseError } from '@modelcontextprotocol/client';
import { messageOf } from '../../text/printable.js';
import { LinkError } from '../reply.js';
import type { Message, Receiver, Sending, Transport } from '../transport.js';
import type { Endpoint } from './endpoint.js';
import { HttpFailure } from './faults.js';

/** The HTTP+SSE transport of 2024: one stream carries every reply, and the session ends with it. */
export class SseTransport implements Transport {
  readonly kind = 'sse';
  private readonly channel: SSEClientTransport;
  private refusal?: unknown;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly receiver: Receiver,
  ) {
    this.channel = new SSEClientTransport(endpoint.url, {
      fetch: (url, init = {}) =>
        init.method === 'POST'
          ? // The SDK gives every POST one signal, on which listeners would pile up. Closing the endpoint ends them.
            endpoint.fetch(url, { ...init, signal: null }, undefined, true)
          : endpoint.fetch(url, init).catch((error) => {
              // The EventSource would keep only its message.
              this.refusal = error;
              throw error;
            }),
    });
    this.channel.onmessage = (message) => receiver.message(message);
  }

  async open(): Promise<void> {
    try {
      await this.channel.start();
    } catch (error) {
      if (!(this.refusal instanceof HttpFailure)) throw new LinkError({ kind: 'protocol', message: messageOf(error) });
      this.endpoint.report(this.refusal, undefined, undefined);
      throw new LinkError(this.refusal.fault.cause);
    }
    this.channel.onerror = (error) => {
      if (!(error instanceof SseError)) return;
      this.receiver.lost({ cause: { kind: 'session', message: 'Its event stream ended, and the session with it.' } });
    };
  }

  async send(message: Message, sending?: Sending): Promise<void> {
    if (sending) sending.sent = true;
    try {
      await this.channel.send(message as JSONRPCMessage);
    } catch (error) {
      // A TypeError that is not ours comes from writing the message as JSON.
      if (sending && (error instanceof TypeError || error instanceof RangeError) && !error.cause) sending.sent = false;
      this.endpoint.report(error, message.id, sending);
    }
  }

  setProtocolVersion(version: string): void {
    this.channel.setProtocolVersion(version);
  }

  async close(): Promise<void> {
    await this.channel.close();
    await this.endpoint.close();
  }
}
