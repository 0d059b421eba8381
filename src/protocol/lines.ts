import { ByteBuffer } from './byte-buffer.js';

const NEWLINE = 0x0a;
const LINE_END = Buffer.of(NEWLINE);
const EDGE_BYTES = 256;
// A reply has one large member, so its id stands before that member or after it.
const ID_IN_HEAD = /^[^{]*\{[^{[]*?"id"\s*:\s*"?(\d+)/;
const ID_IN_TAIL = /"id"\s*:\s*"?(\d+)[^{}[\]]*\}\s*$/;
const METHOD_AT_EDGE = /^[^{]*\{[^{[]*?"method"\s*:\s*"([^"]*)|"method"\s*:\s*"([^"]*)[^{}[\]]*\}\s*$/;

export interface OversizeSink {
  /** A message over the limit was dropped. `id` is the request that it answered, if it shows one. */
  oversized(id: number | undefined, isNotification?: boolean): void;
}

export interface LineSink extends OversizeSink {
  /** The byte at `end` is a newline, also after a last line that came without one. */
  line(bytes: Buffer, start: number, end: number): void;
}

/** A piece of this size keeps at most a few times as much alive, since a stream reads 64 KiB at a time. */
const LARGE_PIECE_BYTES = 16_384;

/** Cuts a byte stream into lines, in linear time, and holds at most `maxBytes` of any. */
export class LineSplitter {
  readonly #maxBytes: number;
  readonly #sink: LineSink;
  readonly #partial: PartialLine;
  /** All that is kept of a line that has passed the limit. */
  #edges?: { head: Buffer; tail: Buffer };

  constructor(maxBytes: number, sink: LineSink) {
    this.#maxBytes = maxBytes;
    this.#sink = sink;
    this.#partial = new PartialLine(maxBytes);
  }

  get heldBytes(): number {
    return this.#partial.length;
  }

  push(chunk: Buffer): void {
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      if (this.#partial.length === 0 && !this.#edges && end - start <= this.#maxBytes)
        this.#sink.line(chunk, start, end);
      else {
        this.#hold(chunk.subarray(start, end));
        this.flush();
      }
      start = end + 1;
    }
    if (start < chunk.length) this.#hold(chunk.subarray(start));
  }

  /** Ends the line that is being held. */
  flush(): void {
    const edges = this.#edges;
    const { length } = this.#partial;
    this.#edges = undefined;
    if (edges) reportOversized(this.#sink, edges.head.toString(), edges.tail.toString());
    else if (length > 0) {
      this.#partial.append(LINE_END);
      this.#sink.line(this.#partial.take(), 0, length);
    }
  }

  #hold(part: Buffer): void {
    if (!this.#edges && this.#partial.length + part.length <= this.#maxBytes) this.#partial.append(part);
    else {
      const before = this.#edges?.tail ?? this.#partial.take();
      const head = this.#edges?.head ?? before;
      this.#edges = {
        head:
          head.length === EDGE_BYTES
            ? head
            : Buffer.concat([head, part], Math.min(EDGE_BYTES, head.length + part.length)),
        tail: Buffer.concat([before.subarray(-EDGE_BYTES), part.subarray(-EDGE_BYTES)]).subarray(-EDGE_BYTES),
      };
    }
  }
}

/** Tells `sink` what a dropped message was, going by the start of `head` and the end of `tail`. */
export function reportOversized(sink: OversizeSink, head: string, tail = head): void {
  const [start, end] = [head.slice(0, EDGE_BYTES), tail.slice(-EDGE_BYTES)];
  const [, first, method = first] = METHOD_AT_EDGE.exec(`${start}{}${end}`) ?? [];
  if (method === undefined) sink.oversized(answeredId(start, end));
  else sink.oversized(undefined, method.startsWith('notifications/'));
}

function answeredId(head: string, tail: string): number | undefined {
  const id = (ID_IN_HEAD.exec(head) ?? ID_IN_TAIL.exec(tail))?.[1];
  return id === undefined ? undefined : Number(id);
}

/** Collects a line. Large pieces are kept as they came, so that their bytes are copied once. */
class PartialLine {
  length = 0;
  #pieces: Buffer[] = [];
  readonly #small: ByteBuffer;

  constructor(maxBytes: number) {
    this.#small = new ByteBuffer(maxBytes);
  }

  append(bytes: Buffer): void {
    this.length += bytes.length;
    if (bytes.length < LARGE_PIECE_BYTES) this.#small.append(bytes);
    else this.#pieces.push(this.#small.take(), bytes);
  }

  /** Hands the bytes over, and is empty again. */
  take(): Buffer {
    const pieces = this.#pieces;
    const last = this.#small.take();
    this.#pieces = [];
    this.length = 0;
    return pieces.length === 0 ? last : Buffer.concat([...pieces, last]);
  }
}
