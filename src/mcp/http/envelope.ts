import { isObject } from '../../text/json.js';
import { replyIn } from '../reply.js';

/**
 * The SDK's transports drop a message for one extra or null member, which over stdio is taken as it is meant. This
 * gives such a message in the spec's shape, and anything else as the same value.
 */
export function mendEnvelope(message: unknown): unknown {
  if (!isObject(message)) return message;
  const body = bodyOf(message);
  if (!body) return message;
  const mended: Record<string, unknown> = { jsonrpc: '2.0', ...(isGiven(message.id) && { id: message.id }), ...body };
  const names = Object.keys(mended);
  const isSame = names.length === Object.keys(message).length && names.every((name) => mended[name] === message[name]);
  return isSame ? message : mended;
}

function bodyOf({ id, method, params, result, error }: Record<string, unknown>): object | undefined {
  if (typeof method === 'string') return { method, ...(isGiven(params) && { params: withoutNullMeta(params) }) };
  if (isGiven(error)) return replyIn({ error });
  return isGiven(id) && isObject(result) ? { result: withoutNullMeta(result) } : undefined;
}

function withoutNullMeta(value: unknown): unknown {
  if (!isObject(value) || value._meta !== null) return value;
  const { _meta, ...rest } = value;
  return rest;
}

function isGiven(value: unknown): boolean {
  return value !== undefined && value !== null;
}
