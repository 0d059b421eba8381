import type { Readable } from 'node:stream';

/** How long one stream may hold the event loop before the others get their share. */
const TIME_SLICE_MS = 10;
/** After this long without data, others have had the event loop. A timer to tell that would cost every reply. */
const REST_MS = 1;
/** A message cannot be cut up, so after one that took this long the others get as long again, up to a limit. */
const SLOW_MESSAGE_MS = 50;
const LONGEST_PAUSE_MS = 250;
/** Small enough that a piece full of the costliest lines takes about one time slice. */
const PIECE_BYTES = 4096;
const [NEWLINE = 0, CARRIAGE_RETURN = 0] = Buffer.from('\n\r');

/** As `on('data')`, but a flood is left in the stream while the event loop serves everyone else. */
export function readPaced(stream: Readable, onData: (bytes: Buffer) => void): void {
  let busySince = 0;
  let restedSince = Number.NEGATIVE_INFINITY;
  stream.on('data', (chunk: Buffer) => {
    const now = performance.now();
    if (now - restedSince > REST_MS) busySince = now;
    let doneAt = now;
    let at = 0;
    while (at < chunk.length && !stream.destroyed && doneAt - busySince <= TIME_SLICE_MS) {
      const end = endOfPiece(chunk, at + PIECE_BYTES);
      onData(at === 0 && end === chunk.length ? chunk : chunk.subarray(at, end));
      at = end;
      doneAt = performance.now();
    }
    restedSince = doneAt;
    const tookMs = doneAt - now;
    if (stream.destroyed || (at === chunk.length && tookMs < TIME_SLICE_MS)) return;
    restedSince = Number.NEGATIVE_INFINITY;
    stream.pause();
    if (at < chunk.length) stream.unshift(chunk.subarray(at));
    setImmediate(resumeAfterRest, stream, now);
  });
}

/** By now the work that its messages set off is done, and that counts too. */
function resumeAfterRest(stream: Readable, busySince: number): void {
  const busyMs = performance.now() - busySince;
  if (busyMs < SLOW_MESSAGE_MS) stream.resume();
  else setTimeout(() => stream.resume(), Math.min(busyMs, LONGEST_PAUSE_MS));
}

/** The rest of a long line costs next to nothing until it ends, so it is not cut up. */
function endOfPiece(chunk: Buffer, from: number): number {
  if (from >= chunk.length) return chunk.length;
  const newline = chunk.indexOf(NEWLINE, from);
  const end = newline < 0 ? chunk.length : newline;
  return chunk.subarray(from, end).includes(CARRIAGE_RETURN) ? from : end;
}
