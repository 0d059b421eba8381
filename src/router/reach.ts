import type { Link } from '../mcp/link.js';
import type { Call } from './call.js';
import type { RouterContext } from './context.js';
import { refusal, serverDown } from './failure.js';

const REFRESHES_AWAITED = 2;

/** The link that a call can go through right now. */
export function openLink({ registry, serverOf }: RouterContext, server: string): Link | undefined {
  return registry.directory.slice(server)?.phase === 'open' ? serverOf(server)?.link : undefined;
}

/** Wakes the server or brings its next attempt forward, and waits for that one attempt. */
export async function reachServer(context: RouterContext, call: Call, server: string): Promise<void> {
  const { directory } = context.registry;
  // A call made from an event's subscriber must let the machine finish its step.
  await undefined;
  do {
    context.serverOf(server)?.send({ type: 'DEMAND' });
    // Waiting out a silence is no attempt. If the server is then replaced, the call waits for that too.
    const isSilent = ['ready', 'refreshing'].includes(directory.slice(server)?.status.state ?? '');
    const slice = await context.waiting.until(call, server, `the server "${server}" to be ready`, () => {
      const now = directory.slice(server);
      return now?.phase === 'pending' ? undefined : (now ?? null);
    });
    if (!slice)
      throw refusal('unavailable', `The server "${server}" was removed from the config.`, 'Go on without it.');
    if (slice.phase === 'down' && !isSilent && slice.status.state !== 'idle') throw serverDown(slice);
  } while (!openLink(context, server));
}

/** Has the server's lists read again now, and waits for them. */
export async function awaitLists(
  context: RouterContext,
  call: Call,
  server: string,
  patienceMs?: number,
): Promise<void> {
  const slice = () => context.registry.directory.slice(server);
  // A refresh that is under way may have begun before the change, so a second may be needed.
  const rounds = slice()?.status.state === 'refreshing' ? REFRESHES_AWAITED : 1;
  for (let round = 0; round < rounds && (round === 0 || slice()?.outdated); round++) {
    context.serverOf(server)?.send({ type: 'LIST_NOW' });
    const isListed = () => (slice()?.status.state === 'refreshing' ? undefined : true);
    await context.waiting.until(call, server, `the server "${server}" to list its tools`, isListed, patienceMs);
  }
}
