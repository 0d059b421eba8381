import type { Writable } from 'node:stream';
import { requestLineOf } from '../../protocol/framing.js';
import type { Message } from '../../protocol/messages.js';
import { notJson } from '../link/reply.js';
import type { Sending } from '../link/transport.js';
import { NOT_READING } from './causes.js';

const MAX_UNREAD_BYTES = 64 * 1024 * 1024;
/** Shorter requests are not worth tracking: it takes a thousand of them to fill the pipe. */
const LARGE_LINE_BYTES = 65_536;

/**
 * Writes messages to a process. While its pipe is full, requests wait unsent. They are refused only if no caller awaits
 * what the process has left unread, since that is what could pile up without end.
 */
export class StdinWriter {
  readonly #stdin: Writable;
  #unwritten = '';
  /** The size of the large requests that were written and have not ended. */
  #awaitedBytes = 0;
  readonly #waiting = new Map<Sending, Message>();
  #isStopped = false;

  constructor(stdin: Writable) {
    this.#stdin = stdin;
    stdin.on('drain', () => this.#writeWaiting());
  }

  send(message: Message, sending?: Sending): void {
    // Left unmarked, a request to a dying process is known not to have run.
    if (this.#isStopped) return;
    if (this.#unreadBytes - this.#awaitedBytes > MAX_UNREAD_BYTES) sending?.fail(NOT_READING);
    else if (sending && (this.#waiting.size > 0 || this.#unreadBytes > MAX_UNREAD_BYTES)) {
      this.#waiting.set(sending, message);
      sending.onSettled = () => this.#waiting.delete(sending);
    } else this.#write(message, sending);
  }

  /** Nothing is written from now on but what was already marked as sent. */
  stop(): void {
    this.#isStopped = true;
  }

  end(): void {
    this.stop();
    this.#flush();
    this.#stdin.end();
  }

  get #unreadBytes(): number {
    return this.#stdin.writableLength + this.#unwritten.length;
  }

  #write(message: Message, sending?: Sending): void {
    const line = requestLineOf(message, sending?.waiter?.writtenArguments);
    const isFirst = this.#unwritten === '';
    this.#unwritten += line;
    if (sending) sending.sent = true;
    if (sending && line.length >= LARGE_LINE_BYTES) this.#track(sending, line.length);
    // Among others, one write per tick: with many calls in flight, system calls are most of the cost.
    if (sending?.isAlone) this.#flush();
    else if (isFirst) process.nextTick(this.#flush);
  }

  #track(sending: Sending, bytes: number): void {
    this.#awaitedBytes += bytes;
    sending.onSettled = () => {
      this.#awaitedBytes -= bytes;
    };
  }

  #writeWaiting(): void {
    for (const [sending, message] of this.#waiting) {
      if (this.#isStopped || this.#unreadBytes > MAX_UNREAD_BYTES) return;
      this.#waiting.delete(sending);
      try {
        this.#write(message, sending);
      } catch (error) {
        sending.fail(notJson(error));
      }
    }
  }

  readonly #flush = () => {
    if (this.#unwritten !== '' && this.#stdin.writable) this.#stdin.write(this.#unwritten);
    this.#unwritten = '';
    // A write that the pipe takes at once is followed by no `drain`.
    if (this.#waiting.size > 0) this.#writeWaiting();
  };
}
