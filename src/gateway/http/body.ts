import type { IncomingMessage } from 'node:http';
import type { GatewayConfig } from '../../config/gateway-schema.js';
import { parseJson } from '../protocol/parse.js';
import { HttpError } from './respond.js';

export async function readJson(request: IncomingMessage, limits: GatewayConfig['limits']): Promise<unknown> {
  if (!/^application\/json\s*(;|$)/i.test(request.headers['content-type'] ?? '')) {
    throw new HttpError(415, 'Send the body as Content-Type: application/json.');
  }
  if (Number(request.headers['content-length']) > limits.maxBodyBytes) throw tooLarge(limits.maxBodyBytes);
  // A framework's body parser may have come first.
  const bytes = request.readableEnded
    ? Buffer.from(JSON.stringify((request as { body?: unknown }).body) ?? '')
    : await readBytes(request, limits.maxBodyBytes);
  return parseJson(bytes, limits.maxDepth);
}

function readBytes(request: IncomingMessage, maxBytes: number): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let length = 0;
    function collect(chunk: Buffer): void {
      length += chunk.length;
      chunks.push(chunk);
      if (length <= maxBytes) return;
      // The rest is read and dropped: closing now could destroy the refusal before the client has read it.
      chunks.length = 0;
      request.off('data', collect);
      reject(tooLarge(maxBytes));
    }
    request.on('data', collect).on('error', reject);
    request.on('end', () => resolve(chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks)));
  });
}

function tooLarge(maxBytes: number): HttpError {
  return new HttpError(413, `The body is over ${maxBytes} bytes (gateway.limits.maxBodyBytes). Nothing was run.`);
}
