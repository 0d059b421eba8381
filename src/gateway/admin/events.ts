import type { Registry } from '../../contract/registry.js';
import { openEventStream } from './event-stream.js';
import type { AdminRequest } from './routes.js';

/** Sends `registry`, whole at first and then with the keys that changed, and each runtime event as `event`. */
export function serveEvents({ hub, response }: AdminRequest): void {
  const send = openEventStream(response);
  let last: Partial<Registry> = {};
  const subscription = hub.runtime.registry$.subscribe((registry) => {
    const changed = Object.entries(registry).filter(([key, value]) => last[key as keyof Registry] !== value);
    last = registry;
    send('registry', Object.fromEntries(changed));
  });
  subscription.add(hub.runtime.events$.subscribe((event) => send('event', event)));

  const stream = { abort: () => response.end() };
  hub.traffic.streams.add(stream);
  response.on('close', () => {
    hub.traffic.streams.delete(stream);
    subscription.unsubscribe();
  });
}
