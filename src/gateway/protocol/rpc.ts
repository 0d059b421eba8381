import { isObject } from '../../text/json.js';
import { messageOf } from '../../text/printable.js';

export type Fields = Record<string, unknown>;
export type Id = string | number;

export interface RpcRequest {
  id: Id;
  method: string;
  params?: Fields;
}

/** A request, a notification or a response. */
export interface Message {
  id?: Id | null;
  method?: string;
  params?: Fields;
  result?: unknown;
  error?: unknown;
}

export interface ErrorBody {
  code: number;
  message: string;
  data?: unknown;
}

export const CODE = {
  parse: -32700,
  invalidRequest: -32600,
  methodNotFound: -32601,
  invalidParams: -32602,
  internal: -32603,
  resourceNotFound: -32002,
  headerMismatch: -32020,
  missingCapability: -32021,
  unsupportedVersion: -32022,
  urlElicitationRequired: -32042,
};

export class RpcError extends Error {
  constructor(
    readonly code: number,
    message: string,
    readonly data?: unknown,
  ) {
    super(message);
  }

  static from({ code, message, data }: ErrorBody): RpcError {
    return new RpcError(code, message, data);
  }
}

export const invalidParams = (message: string) => new RpcError(CODE.invalidParams, message);

export function errorBody(error: unknown): ErrorBody {
  if (error instanceof RpcError) return { code: error.code, message: error.message, data: error.data };
  return { code: CODE.internal, message: messageOf(error) };
}

export const errorReply = (id: Id | null | undefined, error: unknown) => ({
  jsonrpc: '2.0',
  id: id ?? null,
  error: errorBody(error),
});

/** Stands in for a reply that is too deep or too long to be written. */
export function unwritableReply(id: Id, error: unknown) {
  const message = `The reply cannot be passed on (${messageOf(error)}). The request may have run: check before you repeat it.`;
  return errorReply(id, new RpcError(CODE.internal, message));
}

export const notification = (method: string, params?: object) => ({ jsonrpc: '2.0', method, params });

export const isRequest = (message: Message): message is RpcRequest =>
  message.method !== undefined && message.id !== undefined;

export const metaOf = (fields: Fields | undefined): Fields => (isObject(fields?._meta) ? fields._meta : {});

export function textParam(params: Fields, key: string): string {
  const value = params[key];
  if (typeof value !== 'string') throw invalidParams(`"${key}" must be a string.`);
  return value;
}
