import { once } from 'node:events';
import { z } from 'zod';
import { showsPages } from '../../protocol/apps.js';
import { CODE } from '../../protocol/codes.js';
import { EVENTS } from '../../protocol/extensions.js';
import { notification, type Params } from '../../protocol/messages.js';
import { META, metaOf } from '../../protocol/meta.js';
import { IMPLEMENTATION, MODERN_VERSION } from '../../protocol/versions.js';
import { runRound } from '../rounds/round.js';
import { ListChanges } from '../surface/list-changes.js';
import { MAX_WATCHES, ResourceWatches } from '../surface/resource-watches.js';
import type { Surface } from '../surface/surface.js';
import { readEnvelope } from './envelope.js';
import { invalidParams, RpcError } from './errors.js';
import { answerEvents } from './events.js';
import type { ClientExchange } from './exchange.js';
import { capabilitiesOf, FORWARDED, LISTED, list, unknownMethod } from './methods.js';

const CACHEABLE = ['resources/read', 'resources/directory/read', 'skills/list', 'skills/get'];
const EVENT_METHODS: string[] = [EVENTS.list, EVENTS.poll, EVENTS.stream];

const filterSchema = z.object({
  toolsListChanged: z.boolean().optional(),
  promptsListChanged: z.boolean().optional(),
  resourcesListChanged: z.boolean().optional(),
  // The length comes first, or a million wrong members would each get an issue.
  resourceSubscriptions: z.array(z.unknown()).max(MAX_WATCHES).pipe(z.array(z.string())).optional(),
});

/** Answers a 2026-era client. A `session` is shared only by requests that are known to come from one client. */
export async function answerModern(surface: Surface, exchange: ClientExchange, session?: string): Promise<Params> {
  try {
    const result = await answer(surface, exchange, session);
    return { resultType: 'complete', ...result, _meta: { ...metaOf(result), [META.serverInfo]: IMPLEMENTATION } };
  } catch (error) {
    const retired = error instanceof RpcError && error.code === CODE.resourceNotFound;
    throw retired ? new RpcError(CODE.invalidParams, error.message, error.data) : error;
  }
}

function answer(surface: Surface, exchange: ClientExchange, session?: string): Params | Promise<Params> {
  const { method, params, meta } = exchange;
  const envelope = readEnvelope(meta);
  exchange.version = MODERN_VERSION;
  const client = { era: 'modern', version: MODERN_VERSION, showsPages: showsPages(envelope.capabilities) } as const;
  surface.internals.noteClient(envelope.capabilities);
  const forward = FORWARDED.get(method);
  if (forward) {
    const result = runRound({ surface, exchange, envelope, session }, (options) =>
      forward(surface, params, options, client),
    );
    return CACHEABLE.includes(method) ? result.then(cacheable) : result;
  }
  const kind = LISTED.get(method);
  if (kind) return list(surface, kind, params, client).then(cacheable);
  if (method === 'subscriptions/listen') return listen(surface, exchange);
  if (EVENT_METHODS.includes(method)) return answerEvents(surface, exchange);
  if (method !== 'server/discover') throw unknownMethod(method);
  return cacheable({
    supportedVersions: [MODERN_VERSION],
    capabilities: capabilitiesOf(surface, 'modern'),
    instructions: surface.instructions(),
  });
}

/** Always private: what one token may see, another may not. */
function cacheable(result: Params): Params {
  return result.resultType === 'input_required' ? result : { ttlMs: 0, ...result, cacheScope: 'private' };
}

/** Serves `subscriptions/listen` until the client cancels it or the gateway closes. */
async function listen(surface: Surface, exchange: ClientExchange): Promise<Params> {
  const parsed = filterSchema.safeParse(exchange.params.notifications);
  if (!parsed.success) throw invalidParams(`"notifications" is malformed: ${z.prettifyError(parsed.error)}`);
  const filter = parsed.data;
  const _meta = { [META.subscriptionId]: exchange.id };
  const notify = (method: string, params?: object) => exchange.channel.send(notification(method, { ...params, _meta }));

  let acknowledged = false;
  const watches = new ResourceWatches(surface, (method, params) => acknowledged && notify(method, params));
  const changes = new ListChanges(surface, (method, list) => filter[`${list}ListChanged`] && notify(method));
  surface.hub.traffic.becomeStream(exchange);
  try {
    const uris = filter.resourceSubscriptions;
    const added = await Promise.allSettled((uris ?? []).map((uri) => watches.add(uri)));
    if (exchange.signal.aborted) return { _meta };
    const resourceSubscriptions = uris?.filter((_, index) => added[index]?.status === 'fulfilled');
    acknowledged = notify('notifications/subscriptions/acknowledged', {
      notifications: { ...filter, resourceSubscriptions },
    });
    if (!acknowledged) throw new RpcError(CODE.invalidRequest, 'To listen, accept text/event-stream.');
    changes.start();
    await once(exchange.signal, 'abort');
    return { _meta };
  } finally {
    changes.stop();
    watches.close();
  }
}
