import type { ServerResponse } from 'node:http';

const MAX_UNREAD_BYTES = 256 * 1024 * 1024;
const STALL_MS = 30_000;

/** Bounds the finished responses that one token's clients have not read yet, in bytes and in time. */
export class Backlog {
  readonly #unread = new Map<ServerResponse, number>();
  #bytes = 0;

  add(response: ServerResponse): void {
    const bytes = response.writableLength;
    if (bytes === 0) return;
    for (const oldest of this.#unread.keys()) {
      if (this.#bytes + bytes <= MAX_UNREAD_BYTES) break;
      this.#remove(oldest);
      oldest.destroy();
    }
    this.#unread.set(response, bytes);
    this.#bytes += bytes;
    response.setTimeout(STALL_MS, () => response.destroy()).on('close', () => this.#remove(response));
  }

  #remove(response: ServerResponse): void {
    this.#bytes -= this.#unread.get(response) ?? 0;
    this.#unread.delete(response);
  }
}
