import { LineSplitter } from '../lines.js';
import { tooLarge } from '../reply.js';
import { HttpFailure } from './faults.js';

const START_BYTES = 16_384;
const NEWLINE = Buffer.from('\n');
const FIELD_BYTES = 'data: \r'.length;

/** The start of a body. The rest is never read. */
export async function startOf(response: Response): Promise<string> {
  const chunks: Uint8Array[] = [];
  let length = 0;
  try {
    for await (const chunk of response.body ?? []) {
      chunks.push(chunk);
      length += chunk.length;
      if (length >= START_BYTES) break;
    }
  } catch {
    // The status says enough without it.
  }
  return Buffer.concat(chunks, Math.min(length, START_BYTES)).toString();
}

/** Fails a body that is larger than `maxBytes`. */
export function limitWhole(maxBytes: number): TransformStream<Uint8Array, Uint8Array> {
  let length = 0;
  return new TransformStream({
    transform(chunk, output) {
      length += chunk.length;
      if (length > maxBytes) throw new HttpFailure(tooLarge(maxBytes));
      output.enqueue(chunk);
    },
  });
}

/** Drops the events that are larger than `maxBytes`, since other calls may share their stream. */
export function limitEvents(
  maxBytes: number,
  onOversized: (id: number | undefined) => void,
): TransformStream<Uint8Array, Uint8Array> {
  let passed: Buffer[] = [];
  let eventBytes = 0;
  const lines = new LineSplitter(maxBytes + FIELD_BYTES, {
    line(bytes, start, end) {
      const isBlank = end - start <= 1;
      const wasWithin = eventBytes <= 2 * maxBytes;
      // The data of one event may span many lines.
      eventBytes = isBlank ? 0 : eventBytes + end - start;
      if (eventBytes <= 2 * maxBytes) passed.push(bytes.subarray(start, end), NEWLINE);
      else if (wasWithin) onOversized(undefined);
    },
    oversized: onOversized,
  });
  return new TransformStream({
    transform(chunk, output) {
      lines.push(Buffer.from(chunk.buffer, chunk.byteOffset, chunk.length));
      if (passed.length > 0) output.enqueue(Buffer.concat(passed));
      passed = [];
    },
  });
}
