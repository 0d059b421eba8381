import type { ClientCapabilities, Result } from '@modelcontextprotocol/client';
import type { Peer, ServerRequest } from '../../contract/internals.js';
import type { Surface } from '../surface/surface.js';
import { approvalQuestion, canAnswer, decline, isAccepted, showsForms } from './asking.js';
import type { Exchange } from './exchange.js';
import { parseLogLevel, reaches } from './log-level.js';
import { FORWARDED, LISTED, list, passedParams, unknownMethod } from './methods.js';
import { type Fields, textParam } from './rpc.js';
import type { Session } from './session.js';
import { CAPABILITIES, LEGACY_VERSIONS, SERVER_INFO } from './versions.js';

const STATELESS_CAPABILITIES = { tools: {}, prompts: {}, resources: {}, completions: {}, logging: {} };

/** Answers a client from before 2026. Without a session, it can be neither asked nor told of changes. */
export function answerLegacy(surface: Surface, exchange: Exchange, session?: Session): Fields | Promise<Fields> {
  const { method, params } = exchange;
  const forward = FORWARDED.get(method);
  if (forward) {
    const options = {
      peer: peerOf(surface, exchange, session),
      params: passedParams(exchange),
      caller: surface.caller,
      signal: exchange.signal,
      onProgress: exchange.progress.bind(exchange),
    };
    return forward(surface, params, options, 'legacy').then(withoutResultType);
  }
  const kind = LISTED.get(method);
  if (kind) return list(surface, kind, params, 'legacy');

  if (method === 'ping') return {};
  if (method === 'initialize') {
    session?.begin(params);
    return {
      protocolVersion: LEGACY_VERSIONS.find((version) => version === params.protocolVersion) ?? LEGACY_VERSIONS[0],
      capabilities: session ? CAPABILITIES : STATELESS_CAPABILITIES,
      serverInfo: SERVER_INFO,
      instructions: surface.instructions(),
    };
  }
  if (method === 'logging/setLevel') {
    const level = parseLogLevel(params.level);
    if (session) session.logLevel = level;
    return {};
  }
  if (session && method === 'resources/subscribe')
    return session.watches.add(textParam(params, 'uri')).then(() => ({}));
  if (session && method === 'resources/unsubscribe') {
    session.watches.remove(textParam(params, 'uri'));
    return {};
  }
  throw unknownMethod(method);
}

function peerOf(surface: Surface, exchange: Exchange, session?: Session): Peer {
  const capabilities: ClientCapabilities = session?.capabilities ?? {};
  const answer = (request: ServerRequest, signal: AbortSignal): Promise<Result> =>
    session && canAnswer(capabilities, request) ? session.ask(request, exchange.channel, signal) : decline(request);
  return {
    identity: session ?? exchange,
    capabilities,
    answer,
    approve: showsForms(capabilities)
      ? (request) => answer(approvalQuestion(request), request.signal).then(isAccepted)
      : surface.hub.fallbackApprover(),
    onLog(message) {
      if (!session?.hearsAllLogs && reaches(message.level, session?.logLevel ?? 'debug')) exchange.log(message);
    },
  };
}

function withoutResultType(result: Fields): Fields {
  if (result.resultType === undefined) return result;
  const { resultType: _type, ...rest } = result;
  return rest;
}
