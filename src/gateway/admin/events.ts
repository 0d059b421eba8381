import type { Registry } from '../../contract/registry.js';
import { openFeed, whileOpen } from './event-stream.js';
import type { AdminRequest } from './routes.js';

/** Sends `registry`, whole at first and then with the keys that changed, and each runtime event as `event`. */
export function serveEvents(request: AdminRequest): void {
  const { hub } = request;
  const send = openFeed(request);
  let last: Partial<Registry> = {};
  const subscription = hub.runtime.registry$.subscribe((registry) => {
    const changed = Object.entries(registry).filter(([key, value]) => last[key as keyof Registry] !== value);
    last = registry;
    send('registry', Object.fromEntries(changed));
  });
  subscription.add(hub.runtime.events$.subscribe((event) => send('event', event)));
  whileOpen(request, () => subscription.unsubscribe());
}
