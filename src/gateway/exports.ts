import { internalsOf } from '../contract/internals.js';
import type { Runtime } from '../contract/runtime.js';
import type { Gateway, GatewayOptions } from './options.js';

export type { Gateway, GatewayOptions };

/** Serves a runtime to MCP clients. Call it straight after `createRuntime`, so that servers learn that they may ask. */
export async function createGateway(runtime: Runtime, options: GatewayOptions = {}): Promise<Gateway> {
  internalsOf(runtime).expectPeers();
  const { openGateway } = await import('./gateway.js');
  const { handle, serve, close } = await openGateway(runtime, options);
  return { handle, serve, close };
}
