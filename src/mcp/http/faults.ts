import type { Challenge } from '../../auth/port.js';
import type { Cause } from '../../contract/registry.js';
import { isObject } from '../../text/json.js';
import { messageOf, shorten } from '../../text/printable.js';
import { retryAfterOf } from '../../text/retry-after.js';
import { cutOff } from '../reply.js';
import type { Fault, Message } from '../transport.js';

const BODY_LENGTH = 300;
const NO_SESSION = /session|not initiali[sz]ed/i;
/** How a server turns away a client that greeted its predecessor: for the other era, or for want of a session. */
const NEW_TERMS =
  /"code":\s*-32022|unsupported protocol version|server not initiali[sz]ed|(no valid|missing) session id|session-id header is required/i;
const NAMES_SESSION = /\bsession(\b|_?id)|not initiali[sz]ed/i;
/** No such method, bad parameters and no such resource: a server says these of a request that it has taken up. */
const REQUEST_ERRORS: unknown[] = [-32601, -32602, -32002];

/** Carries a fault through the SDK's transports, with what it means for the link. */
export class HttpFailure extends Error {
  constructor(
    readonly fault: Fault,
    readonly effect: { lost?: boolean; expired?: boolean; challenge?: Challenge; rpcError?: Message['error'] } = {},
  ) {
    super(fault.cause.message);
  }
}

export function networkFailure(error: unknown, url: string | URL, sent: boolean): HttpFailure {
  let root = error as NodeJS.ErrnoException;
  while (root.cause instanceof Error) root = root.cause;
  const detail = [root.code, messageOf(root)].filter(Boolean).join(': ');
  const { origin } = new URL(url);
  const cause: Cause = {
    kind: 'network',
    message: sent ? `The connection to ${origin} broke (${detail}).` : `${origin} cannot be reached (${detail}).`,
    advice: /CERT|SELF_SIGNED|VERIFY/.test(detail)
      ? 'If its certificate is from a private CA, set "caFile" or NODE_EXTRA_CA_CERTS.'
      : 'Check that the server is running, and its URL and the proxy variables.',
  };
  return new HttpFailure({ ...cutOff(sent, cause), resend: false }, { lost: !sent });
}

export function authFailure(challenge: Challenge, message: string): HttpFailure {
  const cause: Cause = { kind: 'auth', message, httpStatus: challenge.status };
  const fault: Fault = { code: 'auth-required', delivery: 'not-sent', cause };
  return new HttpFailure(fault, { lost: challenge.status === 401, challenge });
}

/** `body` is the start of the response's body, with secrets hidden. */
export function statusFailure(response: Response, body: string, hadSession: boolean, wasGreeted: boolean): HttpFailure {
  const { status } = response;
  const start = excerptOf(body);
  const cause: Cause = {
    kind: 'http',
    message: `It answered HTTP ${status}${start ? `: ${start}` : '.'}`,
    advice: adviceFor(status),
    httpStatus: status,
    retryAfterMs: retryAfterOf(response),
  };
  const { id, rpcError } = errorReplyIn(body);
  // Some servers give a request's own error a status of 400 or 404. It may have run, so it must not be sent again.
  const isOwnError = typeof id === 'number' && REQUEST_ERRORS.includes(rpcError?.code);
  const soundsForgotten = status === 404 || (status === 400 && NO_SESSION.test(body));
  if (hadSession && soundsForgotten && (!isOwnError || NAMES_SESSION.test(body))) {
    return expiry('It has forgotten our session.', status);
  }
  if (wasGreeted && status === 400 && !isOwnError && NEW_TERMS.test(body)) {
    return expiry(`It no longer keeps to its handshake. ${cause.message}`, status);
  }
  if (status === 429) return new HttpFailure({ code: 'overloaded', delivery: 'not-sent', cause });
  if (status < 400 || status === 408 || status >= 500) {
    return new HttpFailure({ code: 'http-error', delivery: 'unknown', cause });
  }
  return new HttpFailure({ code: 'unavailable', delivery: 'not-sent', cause }, { rpcError });
}

export function excerptOf(body: string): string {
  return shorten(body.replace(/\s+/g, ' ').trim(), BODY_LENGTH);
}

function expiry(message: string, httpStatus: number): HttpFailure {
  return new HttpFailure(cutOff(false, { kind: 'session', message, httpStatus }), { lost: true, expired: true });
}

function adviceFor(status: number): string {
  if (status === 401 || status === 403) return 'Check its credentials.';
  if (status === 429 || status >= 500) return 'Wait for it to recover, or ask whoever runs it.';
  return 'Check that its URL is an MCP endpoint, and that its "type" is right.';
}

function errorReplyIn(body: string): { id?: unknown; rpcError?: Record<string, unknown> } {
  try {
    const { id, error } = JSON.parse(body);
    return isObject(error) && typeof error.code === 'number' ? { id, rpcError: error } : {};
  } catch {
    return {};
  }
}
