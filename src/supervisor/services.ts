import type { Secrets } from '../config/secrets.js';
import type { RuntimeEvent } from '../contract/events.js';
import type { RuntimeOptions } from '../contract/options.js';
import type { Published } from '../contract/server.js';
import type { Handlers } from '../mcp/input/answerer.js';
import type { Store } from '../store/port.js';

/** What all servers share. */
export interface Services {
  store: Store;
  secrets: Secrets;
  handlers: Handlers;
  inspect: RuntimeOptions['inspect'];
  emit(event: RuntimeEvent): void;
  warn(message: string, server?: string): void;
  publish(server: string, published: Published | undefined): void;
}
