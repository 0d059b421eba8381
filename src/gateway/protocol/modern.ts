import type { ClientCapabilities } from '@modelcontextprotocol/client';
import { isObject } from '../../text/json.js';
import { runRound } from '../rounds/round.js';
import type { Surface } from '../surface/surface.js';
import type { Exchange } from './exchange.js';
import { listen } from './listen.js';
import { parseLogLevel } from './log-level.js';
import { FORWARDED, LISTED, list, unknownMethod } from './methods.js';
import { CODE, type Fields, invalidParams, metaOf, RpcError } from './rpc.js';
import { CAPABILITIES, META, MODERN_VERSIONS, SERVER_INFO } from './versions.js';

/** What a 2026-era client says of itself in each request. */
export interface Envelope {
  capabilities: ClientCapabilities;
  logLevel?: string;
}

/** Answers a 2026-era client. `identity` is shared only by requests that are known to come from one client. */
export async function answerModern(surface: Surface, exchange: Exchange, identity: unknown): Promise<Fields> {
  try {
    const result = await answer(surface, exchange, identity);
    return { resultType: 'complete', ...result, _meta: { ...metaOf(result), [META.serverInfo]: SERVER_INFO } };
  } catch (error) {
    const retired = error instanceof RpcError && error.code === CODE.resourceNotFound;
    throw retired ? new RpcError(CODE.invalidParams, error.message, error.data) : error;
  }
}

export function readEnvelope(meta: Fields): Envelope {
  const { [META.version]: requested, [META.capabilities]: capabilities, [META.logLevel]: level } = meta;
  if (typeof requested !== 'string') throw invalidParams(`_meta must have "${META.version}".`);
  if (!MODERN_VERSIONS.includes(requested)) {
    throw new RpcError(CODE.unsupportedVersion, 'Unsupported protocol version', {
      supported: MODERN_VERSIONS,
      requested,
    });
  }
  if (!isObject(capabilities)) throw invalidParams(`_meta must have "${META.capabilities}".`);
  return {
    capabilities,
    logLevel: level === undefined ? undefined : parseLogLevel(level),
  };
}

function answer(surface: Surface, exchange: Exchange, identity: unknown): Fields | Promise<Fields> {
  const { method, params, meta } = exchange;
  const envelope = readEnvelope(meta);
  const forward = FORWARDED.get(method);
  if (forward) {
    const result = runRound({ surface, exchange, envelope, identity }, (options) =>
      forward(surface, params, options, 'modern'),
    );
    return method === 'resources/read' ? result.then(cacheable) : result;
  }
  const kind = LISTED.get(method);
  if (kind) return list(surface, kind, params, 'modern').then(cacheable);
  if (method === 'subscriptions/listen') return listen(surface, exchange);
  if (method !== 'server/discover') throw unknownMethod(method);
  return cacheable({
    supportedVersions: MODERN_VERSIONS,
    capabilities: CAPABILITIES,
    instructions: surface.instructions(),
  });
}

/** Always private: what one token may see, another may not. */
function cacheable(result: Fields): Fields {
  return result.resultType === 'input_required' ? result : { ttlMs: 0, ...result, cacheScope: 'private' };
}
