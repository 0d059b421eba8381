import { isObject } from '../../text/json.js';
import type { Message } from '../transport.js';

/** The messages on a line of stdout, if that is what it holds. */
export function parseLine(line: string): Message[] | undefined {
  try {
    // Trimming drops a BOM too.
    const parsed = JSON.parse(line[0] === '{' ? line : line.trim());
    const messages = Array.isArray(parsed) ? parsed : [parsed];
    return messages.every(isMessage) ? messages : undefined;
  } catch {
    return undefined;
  }
}

// A JSON log line may have an `id` or a `method` of its own.
function isMessage(value: unknown): boolean {
  return isObject(value) && (value.jsonrpc !== undefined || ('id' in value && 'result' in value));
}

/** A reply that follows a banner with no newline of its own. A request there would be a server's log of ours. */
export function replyAfterText(line: string): Message | undefined {
  const start = line.search(/\{\s*"(jsonrpc|result|id)"/);
  const [message] = (start > 0 && parseLine(line.slice(start))) || [];
  return message?.jsonrpc === '2.0' && message.method === undefined ? message : undefined;
}
