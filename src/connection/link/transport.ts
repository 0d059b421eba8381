import type { Loss } from '../../../machines/ports.js';
import type { Fault, Waiter } from '../../contract/connection.js';
import type { ServerStatus } from '../../contract/registry.js';
import type { Message } from '../../protocol/messages.js';

/** A request on its way. */
export interface Sending {
  readonly waiter?: Pick<Waiter, 'writtenArguments'>;
  /** The dispatch mark: the transport sets it once the server could have the request. */
  sent: boolean;
  /** No other request waits for a reply, so none is likely to follow at once. */
  readonly isAlone?: boolean;
  readonly headers?: Record<string, string>;
  /** Set by a transport that holds something for the request, such as a stream. */
  onSettled?(isAnswered: boolean): void;
  /** Does nothing once the request has ended. */
  fail(fault: Fault): void;
}

export interface Receiver {
  /** `origin` is the request on whose own stream the message came. */
  message(message: Message, origin?: Sending): void;
  /** A message was over the limit. `id` is the request that it answered, if that could be told. */
  oversized(id: number | undefined): void;
  /** Requests have begun or ceased to carry a login, so the server may offer other things now. */
  loginChanged(): void;
  /** No new request can be sent. Unless `draining`, no reply will come either. */
  lost(loss: Loss, draining?: boolean): void;
}

export interface Transport {
  readonly kind: NonNullable<ServerStatus['transport']>;
  readonly pid?: number;
  /** Resolves when a successor would no longer clash with this one. */
  readonly released?: Promise<void>;
  /** Throws only if the message is not JSON. A promise tells when the server has taken it. */
  send(message: Message, sending?: Sending): Promise<void> | undefined;
  /** The handshake has named the version. */
  setProtocolVersion?(version: string): void;
  /** Opens the older era's stream for unsolicited messages. `onGap` says that some may have been missed. */
  listen?(onGap: () => void): Promise<void>;
  /** What the process wrote besides messages. */
  output?(): { stderr?: string; stray?: string };
  /** With `hurry`, the server is given little time to end by itself. */
  close(hurry: boolean): Promise<void>;
}
