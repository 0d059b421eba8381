import { createRequire } from 'node:module';
import { type Message, metaOf } from './rpc.js';

export type Era = 'legacy' | 'modern';

/** Newest first. */
export const LEGACY_VERSIONS = ['2025-11-25', '2025-06-18', '2025-03-26', '2024-11-05'];
export const MODERN_VERSIONS = ['2026-07-28'];

export const META = {
  version: 'io.modelcontextprotocol/protocolVersion',
  clientInfo: 'io.modelcontextprotocol/clientInfo',
  capabilities: 'io.modelcontextprotocol/clientCapabilities',
  logLevel: 'io.modelcontextprotocol/logLevel',
  serverInfo: 'io.modelcontextprotocol/serverInfo',
  subscriptionId: 'io.modelcontextprotocol/subscriptionId',
} as const;

export const SERVER_INFO = {
  name: 'signalbox',
  version: createRequire(import.meta.url)('mcp-signalbox/package.json').version as string,
};

/** The handshake does not wait for servers, so it promises all that any of them might offer. */
export const CAPABILITIES = {
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
  completions: {},
  logging: {},
};

export function eraOf({ method, params }: Message): Era {
  const version = metaOf(params)[META.version];
  if (version === undefined) return method === 'server/discover' ? 'modern' : 'legacy';
  return LEGACY_VERSIONS.includes(version as string) ? 'legacy' : 'modern';
}
