import { isObject } from '../text/json.js';
import { Expansion, type VariableSyntax } from './variables.js';

/** Expands each client's token. One whose variable is unset stays as written, and the gateway refuses that client. */
export function expandTokens<Gateway>(gateway: Gateway, syntax: VariableSyntax): Gateway {
  if (!isObject(gateway) || !isObject(gateway.clients)) return gateway;
  const clients = Object.entries(gateway.clients).map(([name, client]) => [
    name,
    hasToken(client) ? { ...client, token: new Expansion(syntax).text(client.token) } : client,
  ]);
  return { ...gateway, clients: Object.fromEntries(clients) };
}

export function tokensOf(gateway: unknown): string[] {
  const clients = isObject(gateway) && isObject(gateway.clients) ? Object.values(gateway.clients) : [];
  return clients.filter(hasToken).flatMap(({ token }) => (token.includes('${') ? [] : token));
}

function hasToken(client: unknown): client is { token: string } {
  return isObject(client) && typeof client.token === 'string';
}
