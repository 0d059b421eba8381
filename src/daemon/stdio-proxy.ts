import type { Socket } from 'node:net';
import type { Readable, Writable } from 'node:stream';
import { tell } from '../cli/terminal.js';
import { CODE } from '../protocol/codes.js';
import { lineOf } from '../protocol/framing.js';
import { LineSplitter } from '../protocol/lines.js';
import { isRequest, type Message } from '../protocol/messages.js';
import { parseJson } from '../text/exact-json.js';
import { isObject } from '../text/json.js';
import { messageOf } from '../text/printable.js';
import type { ProjectFromRoots } from './project-from-roots.js';
import { SessionState } from './session-state.js';
import { GOODBYE, type Goodbye } from './wire.js';

const MAX_LINE_BYTES = 256 * 1024 * 1024;
/** With this much waiting for a runtime, no further request is read. */
const MAX_HELD_BYTES = 1024 * 1024;
/** After so many deaths, each this soon after the last, a runtime is started only for a new request. */
const MAX_DEATHS = 3;
const STABLE_MS = 10_000;

/** How a runtime's own replies begin. */
const RESULT_HEAD = /^\{"jsonrpc":"2\.0","id":(\d{1,15}|"[\w-]{1,64}"),"result":\{/;
const HEAD_BYTES = 100;

export type Attach = (lastQuestion: number, goodbye: Goodbye | undefined) => Promise<Socket>;

interface Line {
  bytes: Buffer;
  messages: Message[];
}

/** Passes lines between an MCP client and a shared runtime, and keeps the client's session across runtimes. */
export class StdioProxy {
  readonly #input: Readable;
  readonly #output: Writable;
  readonly #attach: Attach;
  readonly #project?: ProjectFromRoots;
  readonly #session = new SessionState();
  /** What has come while no runtime could take it. None of it has been sent. */
  #held: Line[] = [];
  #heldBytes = 0;
  #socket?: Socket;
  #goodbye?: Goodbye;
  #isAttaching = false;
  #hasAttached = false;
  #hasInputEnded = false;
  #diedAt = Number.NEGATIVE_INFINITY;
  #deaths = 0;
  #end!: (error?: unknown) => void;

  constructor(input: Readable, output: Writable, attach: Attach, project?: ProjectFromRoots) {
    this.#input = input;
    this.#output = output;
    this.#attach = attach;
    this.#project = project;
  }

  /** Resolves when the input has ended and all is answered. Rejects if not even a first runtime can be had. */
  run(): Promise<void> {
    const tooLong = { code: CODE.invalidRequest, message: `A message has at most ${MAX_LINE_BYTES} bytes.` };
    const lines = splitter(
      (bytes) => this.#fromClient({ bytes, messages: messagesIn(bytes) }),
      () => this.#toClient([{ jsonrpc: '2.0', id: null, error: tooLong }]),
    );
    const finish = () => {
      lines.flush();
      this.finish();
    };
    this.#input
      .on('data', (chunk) => lines.push(chunk))
      .on('end', finish)
      .on('error', finish);
    this.#output.on('drain', () => this.#flow());
    return new Promise((resolve, reject) => {
      this.#end = (error) => (error ? reject(error) : resolve());
      this.#output.on('error', () => resolve());
      void this.#connect();
    });
  }

  /** Takes no further request. */
  finish(): void {
    this.#hasInputEnded = true;
    this.#input.destroy();
    this.#project?.giveUp();
    if (this.#socket) this.#socket.end();
    else if (this.#hasAttached && !this.#isNeeded()) this.#end();
  }

  #fromClient(line: Line): void {
    const [first] = line.messages;
    if (first && line.messages.length === 1 && this.#answerForProject(first)) return;
    const hasRequest = line.messages.some(isRequest);
    if (first?.method === 'notifications/cancelled') this.#dropHeld(first.params?.requestId);
    if (this.#socket?.writable && !(this.#goodbye && hasRequest)) this.#send(line);
    else if (first?.method === 'ping' && line.messages.length === 1 && hasRequest && this.#hasAttached) {
      this.#toClient([{ jsonrpc: '2.0', id: first.id, result: {} }]);
    } else if (!hasRequest && this.#hasAttached && this.#held.length === 0) this.#note(line);
    else {
      this.#held.push(line);
      this.#heldBytes += line.bytes.length;
      if (!this.#socket) void this.#connect();
    }
    this.#hangUpIfDismissed();
    this.#flow();
  }

  #answerForProject(message: Message): boolean {
    const replies = this.#project?.answer(message);
    if (!replies) return false;
    // The runtime is told of this handshake as it would be of one with its predecessor.
    this.#session.noteFromClient(message);
    for (const reply of replies) if (reply.method === undefined) this.#session.fromRuntime(reply, false);
    this.#toClient(replies);
    return true;
  }

  #dropHeld(id: unknown): void {
    this.#held = this.#held.filter(({ messages }) => !messages.every((it) => isRequest(it) && it.id === id));
  }

  #note({ messages }: Line): void {
    for (const message of messages) this.#session.noteFromClient(message);
  }

  #send(line: Line): void {
    this.#note(line);
    this.#socket?.write(line.bytes);
  }

  #fromRuntime(bytes: Buffer): void {
    // A result that goes on unchanged need not be parsed.
    const id = this.#session.owesWarning ? undefined : RESULT_HEAD.exec(bytes.toString('latin1', 0, HEAD_BYTES))?.[1];
    const messages: Message[] = id === undefined ? messagesIn(bytes) : [{ id: JSON.parse(id), result: {} }];
    if (messages[0]?.method === GOODBYE) this.#goodbye = messages[0].params as unknown as Goodbye;
    else {
      const passed = messages.map((message) => this.#session.fromRuntime(message, Boolean(this.#goodbye)));
      if (passed.length !== 1 || passed[0] === messages[0] || bytes[0] !== '{'.charCodeAt(0)) this.#output.write(bytes);
      else if (passed[0]) this.#toClient([passed[0]]);
    }
    this.#hangUpIfDismissed();
    this.#flow();
  }

  #hangUpIfDismissed(): void {
    if (this.#goodbye && !this.#session.isWaiting) this.#socket?.end();
  }

  async #connect(): Promise<void> {
    if (this.#isAttaching) return;
    this.#isAttaching = true;
    try {
      this.#adopt(await this.#attach(this.#session.lastQuestion, this.#goodbye));
    } catch (error) {
      if (!this.#hasAttached) return this.#end(error);
      tell(`signalbox: ${messageOf(error)}`);
      for (const line of this.#takeHeld()) this.#note(line);
      this.#toClient(this.#session.refuse(messageOf(error)));
      if (this.#hasInputEnded) this.#end();
    } finally {
      this.#isAttaching = false;
      this.#goodbye = undefined;
      this.#flow();
    }
  }

  #adopt(socket: Socket): void {
    this.#socket = socket;
    this.#hasAttached = true;
    const lines = splitter(
      (bytes) => this.#fromRuntime(bytes),
      // Its request would otherwise wait for ever.
      () => socket.destroy(),
    );
    socket.on('data', (chunk) => lines.push(chunk)).on('drain', () => this.#flow());
    socket.on('end', () => socket.destroy()).on('close', () => this.#onLost());
    const { toRuntime, toClient } = this.#session.resume();
    for (const message of toRuntime) socket.write(lineOf({ jsonrpc: '2.0', ...message }));
    for (const line of this.#takeHeld()) this.#send(line);
    this.#toClient(toClient);
    if (this.#hasInputEnded) socket.end();
  }

  #onLost(): void {
    this.#socket = undefined;
    this.#toClient(this.#session.lose());
    if (this.#hasInputEnded && this.#held.length === 0) this.#end();
    else this.#replace();
  }

  #replace(): void {
    if (!this.#goodbye) {
      tell('The shared runtime has gone away.');
      this.#deaths = performance.now() - this.#diedAt > STABLE_MS ? 1 : this.#deaths + 1;
      this.#diedAt = performance.now();
      // A list that is asked again may be what ends it.
      if (this.#deaths >= MAX_DEATHS) this.#toClient(this.#session.refuse('It keeps ending. See "signalbox logs".'));
    }
    const isReplacedAtOnce = this.#goodbye
      ? ['upgrade', 'config'].includes(this.#goodbye.reason)
      : this.#deaths < MAX_DEATHS;
    if (isReplacedAtOnce || this.#isNeeded()) void this.#connect();
    this.#flow();
  }

  #isNeeded(): boolean {
    return this.#held.length > 0 || this.#session.isWaiting;
  }

  #takeHeld(): Line[] {
    this.#heldBytes = 0;
    return this.#held.splice(0);
  }

  #toClient(messages: object[]): void {
    for (const message of messages) this.#output.write(lineOf(message));
  }

  /** Neither side is read faster than the other takes it. */
  #flow(): void {
    const isOutputFull = this.#output.writableNeedDrain;
    this.#socket?.[isOutputFull ? 'pause' : 'resume']();
    const isFull = this.#socket ? this.#socket.writableNeedDrain : isOutputFull;
    this.#input[isFull || this.#heldBytes > MAX_HELD_BYTES ? 'pause' : 'resume']();
  }
}

function splitter(take: (line: Buffer) => void, oversized: () => void): LineSplitter {
  const line = (chunk: Buffer, start: number, end: number) => take(chunk.subarray(start, end + 1));
  return new LineSplitter(MAX_LINE_BYTES, { line, oversized });
}

/** A line that is no message passes as it is, for the runtime to refuse. */
function messagesIn(line: Buffer): Message[] {
  try {
    return [parseJson(line.toString())].flat().filter(isObject);
  } catch {
    return [];
  }
}
