import type { CallError, Delivery } from '../../contract/outcome.js';
import { CODE } from '../../protocol/codes.js';
import type { ErrorBody, Params, RequestId } from '../../protocol/messages.js';
import { isEmptyList } from '../../protocol/repair.js';
import { messageOf, shorten } from '../../text/printable.js';

export type ClientRequestId = RequestId | bigint;

const CONSEQUENCES: Record<Delivery, string> = {
  'not-sent': 'Nothing was run.',
  unknown: 'The request may have run: check before you repeat it.',
  answered: 'The server had answered, so the request may have run: check before you repeat it.',
};

export class RpcError extends Error {
  constructor(
    readonly code: number,
    message: string,
    readonly data?: unknown,
  ) {
    super(message);
  }

  static fromFailure({ rpc, code, delivery, message }: CallError): RpcError {
    return rpc ? RpcError.from(rpc) : new RpcError(CODE.internal, message, { code, delivery });
  }

  static from({ code, message, data }: ErrorBody): RpcError {
    return new RpcError(Number.isSafeInteger(code) ? code : CODE.internal, message, data);
  }
}

export const invalidParams = (message: string) => new RpcError(CODE.invalidParams, message);

export function errorBody(error: unknown): ErrorBody {
  if (error instanceof RpcError) return { code: error.code, message: error.message, data: error.data };
  return errorBody(internalError(error, 'unknown'));
}

export const errorReply = (id: ClientRequestId | null | undefined, error: unknown) => ({
  jsonrpc: '2.0',
  id: id ?? null,
  error: errorBody(error),
});

/** A failure of the gateway's own, with what is known of the request. */
export function internalError(error: unknown, delivery: Delivery): RpcError {
  const message = `The gateway failed (${shorten(messageOf(error), 1000)}). ${CONSEQUENCES[delivery]}`;
  return new RpcError(CODE.internal, message, { code: 'internal', delivery });
}

export function textParam(params: Params, key: string): string {
  const value = params[key];
  if (typeof value !== 'string') throw invalidParams(`"${key}" must be a string.`);
  return value;
}

export function refuseCursor({ cursor }: Params): void {
  if (cursor) throw invalidParams('This cursor is not from here: every list comes in one page.');
}

export function argumentsIn({ arguments: given }: Params): unknown {
  return given === null || isEmptyList(given) ? undefined : given;
}
