import type { IncomingMessage, ServerResponse } from 'node:http';
import { shorten } from '../../text/printable.js';
import { HttpError } from './respond.js';

const LOOPBACK = /^(localhost|\[?::1\]?|(::ffff:)?127(\.\d{1,3}){3})$/i;
const AUTHORITY = /^([\w.-]+|\[[\da-f:.]+\])(?::(\d+))?$/;

export const isLoopback = (host: string | undefined) => LOOPBACK.test(host ?? '');

/** Stops DNS rebinding: a page can point its own name at this machine, but cannot hide that name. */
export function checkHost({ headers, socket }: IncomingMessage, allowed: string[]): void {
  const name = AUTHORITY.exec(headers.host?.toLowerCase() ?? '')?.[1];
  if (name !== undefined) {
    if (isLoopback(name) || name === '0.0.0.0' || allowed.some((host) => host.toLowerCase() === name)) return;
    if (name.replace(/^\[|\]$/g, '') === socket.localAddress?.replace(/^::ffff:/, '')) return;
  }
  const shown = shorten(name ?? headers.host ?? '', 100);
  throw new HttpError(403, `The host "${shown}" is not allowed. If it is yours, add it to gateway.allowedHosts.`);
}

export function checkOrigin({ headers: { origin, host = '' } }: IncomingMessage, allowed: string[]): void {
  if (origin === undefined) return;
  const given = origin.toLowerCase();
  if (isOwnOrigin(given, host.toLowerCase()) || allowed.some((other) => other.toLowerCase() === given)) return;
  const shown = shorten(origin, 100);
  throw new HttpError(403, `The origin "${shown}" is not allowed. If it is yours, add it to gateway.allowedOrigins.`);
}

/** Lets a page that has passed `checkOrigin` read the answer. True if the request was only its preflight. */
export function shareWithOrigin({ method, headers }: IncomingMessage, response: ServerResponse): boolean {
  if (headers.origin === undefined) return false;
  response.setHeader('access-control-allow-origin', headers.origin);
  response.setHeader('access-control-expose-headers', 'mcp-session-id, retry-after, www-authenticate');
  response.setHeader('vary', 'origin');
  if (method !== 'OPTIONS') return false;
  response.setHeader('access-control-allow-methods', 'GET, POST, DELETE');
  response.setHeader('access-control-allow-headers', headers['access-control-request-headers'] ?? '');
  response.writeHead(204).end();
  return true;
}

function isOwnOrigin(origin: string, host: string): boolean {
  const authority = /^https?:\/\/(.+)$/.exec(origin)?.[1] ?? '';
  const [, name, port] = AUTHORITY.exec(authority) ?? [];
  const [, ownName, ownPort] = AUTHORITY.exec(host) ?? [];
  return port === ownPort && (name === ownName || (isLoopback(name) && isLoopback(ownName)));
}
