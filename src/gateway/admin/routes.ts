import type { IncomingMessage, ServerResponse } from 'node:http';
import { HttpError, sendJson } from '../http/respond.js';
import type { Hub } from '../hub.js';
import { serveCall } from './call.js';
import { serveEvents } from './events.js';

const MAX_WAIT_MS = 600_000;

export interface AdminRequest {
  hub: Hub;
  request: IncomingMessage;
  response: ServerResponse;
  query: URLSearchParams;
}

interface Route {
  method: 'GET' | 'POST';
  path: string;
  serve(request: AdminRequest): void | Promise<void>;
}

export const ROUTES: Route[] = [
  { method: 'GET', path: '/api/status', serve: serveStatus },
  { method: 'GET', path: '/api/events', serve: serveEvents },
  { method: 'GET', path: '/api/tools', serve: serveTools },
  { method: 'POST', path: '/api/call', serve: serveCall },
];

/** The registry. With `?settleMs=`, once the runtime has settled; `unsettled` then says why it could not. */
async function serveStatus({ hub: { runtime }, response, query }: AdminRequest): Promise<void> {
  const timeoutMs = Number(query.get('settleMs') ?? 0);
  if (!(timeoutMs >= 0 && timeoutMs <= MAX_WAIT_MS)) throw new HttpError(400, `settleMs is from 0 to ${MAX_WAIT_MS}.`);
  let unsettled: string | undefined;
  if (timeoutMs > 0) {
    await runtime.settled({ timeoutMs }).catch((error: Error) => {
      unsettled = error.message;
    });
  }
  sendJson(response, 200, { ...runtime.snapshot(), unsettled });
}

async function serveTools({ hub, response }: AdminRequest): Promise<void> {
  sendJson(response, 200, { tools: await hub.internals.decisions() });
}
