import type { IncomingMessage, ServerResponse } from 'node:http';
import { HttpError, methodNotAllowed } from '../http/respond.js';
import type { Tokens } from '../http/tokens.js';
import type { Hub } from '../hub.js';
import { AdminAccess } from './access.js';
import { ROUTES } from './routes.js';

/**
 * The routes for people and their tools. Host and Origin have been checked by now.
 * To answer approvals for clients that cannot be asked, set `hub.fallbackApprover` here.
 */
export function mountAdmin(hub: Hub, tokens: Tokens) {
  const access = new AdminAccess(tokens);
  return {
    owns: (path: string) => ROUTES.some((route) => route.path === path),

    async handle(path: string, request: IncomingMessage, response: ServerResponse): Promise<void> {
      const routes = ROUTES.filter((route) => route.path === path);
      if (routes.length === 0) throw new HttpError(404, 'Nothing is here. MCP clients connect to /mcp.');
      access.check(request);
      const route = routes.find(({ method }) => method === request.method);
      if (!route) throw methodNotAllowed(routes.map(({ method }) => method));
      response.setHeader('cache-control', 'no-store').setHeader('x-content-type-options', 'nosniff');
      await route.serve({ hub, request, response, query: new URLSearchParams(request.url?.slice(path.length)) });
    },
  };
}
