// MCP's Events extension, passed on by poll and by push. The client keeps its own cursor, as it would with the server.

import type { Reply } from '../../contract/connection.js';
import type { EventType, Offered } from '../../contract/registry.js';
import { CODE } from '../../protocol/codes.js';
import { EVENTS, EVENTS_CODE } from '../../protocol/extensions.js';
import { notification, type Params } from '../../protocol/messages.js';
import { META, metaOf } from '../../protocol/meta.js';
import { isObject } from '../../text/json.js';
import { serverLabel } from '../../text/names.js';
import type { Surface } from '../surface/surface.js';
import { RpcError, refuseCursor, textParam } from './errors.js';
import type { ClientExchange } from './exchange.js';
import { passedParams } from './methods.js';

/** A request about events holds a socket to its server, and is counted as this much memory among a token's watches. */
const REQUEST_BYTES = 64 * 1024;

/** The event types that a client may use, by the names that it sees. A webhook would go past the gateway. */
export function eventTypesOf({ view, hub, server: only }: Surface): Map<string, Offered<EventType>> {
  const registry = view.snapshot();
  const offers = registry.events.filter(({ server }) => only === undefined || server === only);
  const named = hub.listable('events', offers, registry).flatMap((offer) => {
    const delivery = offer.definition.delivery.filter((mode) => mode === 'poll' || mode === 'push');
    const prefix = only === undefined ? `${serverLabel(offer.server)}__` : '';
    const listed = { ...offer, definition: { ...offer.definition, delivery } };
    return delivery.length > 0 ? [[prefix + offer.definition.name, listed] as const] : [];
  });
  return new Map(named);
}

export async function answerEvents(surface: Surface, exchange: ClientExchange): Promise<Params> {
  await surface.started();
  const isKnown = exchange.method !== EVENTS.list && eventTypesOf(surface).has(exchange.params.name as string);
  if (!isKnown) await surface.internals.subscriptions.findEvents();
  if (exchange.method === EVENTS.list) return list(surface, exchange.params);

  const name = textParam(exchange.params, 'name');
  const offer = eventTypesOf(surface).get(name);
  if (!offer) throw unknownEvent(surface, name);
  const hold = surface.budget.watches.tryHold(REQUEST_BYTES);
  if (!hold)
    throw new RpcError(CODE.internal, "This token's clients already have as many subscriptions as fit in memory.");
  const params = { ...passedParams(exchange), name: offer.definition.name, arguments: exchange.params.arguments };
  try {
    return await (exchange.method === EVENTS.poll ? poll : stream)(surface, exchange, offer.server, params);
  } finally {
    hold.release();
  }
}

function list(surface: Surface, params: Params): Params {
  refuseCursor(params);
  return { events: Array.from(eventTypesOf(surface), ([name, { definition }]) => ({ ...definition, name })) };
}

async function poll({ internals }: Surface, exchange: ClientExchange, server: string, params: Params): Promise<Params> {
  const reply = await internals.subscriptions.request(server, EVENTS.poll, params, { signal: exchange.signal });
  const result = resultIn(reply);
  if (!Array.isArray(result.events)) return result;
  const { name } = exchange.params;
  return { ...result, events: result.events.map((event) => (isObject(event) ? { ...event, name } : event)) };
}

/** Ends when the server's stream does. The client then opens another, from its cursor. */
async function stream(surface: Surface, exchange: ClientExchange, server: string, params: Params): Promise<Params> {
  const _meta = { [META.subscriptionId]: exchange.id };
  let isActive = false;
  const onNotification = (method: string, sent: Params) => {
    isActive = true;
    const name = method === EVENTS.event && { name: exchange.params.name };
    const relayed = notification(method, { ...sent, ...name, _meta: { ...metaOf(sent), ..._meta } });
    if (!exchange.channel.send(relayed)) exchange.abort();
  };
  surface.hub.traffic.becomeStream(exchange);
  const listener = { signal: exchange.signal, onNotification };
  const reply = await surface.internals.subscriptions.request(server, EVENTS.stream, params, listener);
  return isActive && reply.fault ? { _meta } : { ...resultIn(reply), _meta };
}

/** A client gives up on a type that is not found, so one whose server is away is only unavailable. */
function unknownEvent({ view, server: only }: Surface, name: string): RpcError {
  const away = Object.entries(view.snapshot().servers).find(
    ([server, { state }]) =>
      (only === undefined ? name.startsWith(`${serverLabel(server)}__`) : server === only) &&
      ['connecting', 'authenticating', 'failed'].includes(state),
  );
  if (away) return new RpcError(CODE.internal, `The server "${away[0]}" is not connected. Try again later.`);
  return new RpcError(EVENTS_CODE.notFound, 'Event type not found', { kind: 'event' });
}

function resultIn({ result, error, fault }: Reply): Params {
  if (error) throw RpcError.from(error);
  if (fault) throw new RpcError(fault.code === 'denied' ? EVENTS_CODE.forbidden : CODE.internal, fault.cause.message);
  if (isObject(result)) return result;
  throw new RpcError(CODE.internal, "The server's reply is not a result.");
}
