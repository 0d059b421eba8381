import type { Subscription } from 'rxjs';
import type { Registry } from '../../contract/registry.js';
import type { View } from '../../contract/runtime.js';
import { serverLabel } from '../../text/names.js';
import { shorten } from '../../text/printable.js';

const FIRST_LISTING_WAIT_MS = 5000;
const MAX_SERVER_INSTRUCTIONS = 2000;
const MAX_INSTRUCTIONS = 16_000;

/** Waits a short while for the first attempt of every server, or of one. */
export async function firstAttempts(view: View, server?: string): Promise<void> {
  let watch: Subscription | undefined;
  const arrived = new Promise<void>((resolve) => {
    if (server === undefined) return;
    watch = view.registry$.subscribe(({ servers }) => {
      if (['ready', 'refreshing', 'failed'].includes(servers[server]?.state ?? '')) resolve();
    });
  });
  // A required server that is down is reported by /readyz and by calls to it. The rest can still be listed.
  await Promise.race([arrived, view.settled({ timeoutMs: FIRST_LISTING_WAIT_MS }).catch(() => {})]);
  watch?.unsubscribe();
}

/** What the servers that have connected so far want a model to know. */
export function instructionsOf({ servers }: Registry, server: string | undefined, defers: boolean): string | undefined {
  if (server !== undefined) return servers[server]?.instructions;
  const sections = defers
    ? [`Search for tools before you use them. They come from: ${Object.keys(servers).map(serverLabel).join(', ')}.`]
    : Object.entries(servers).flatMap(([name, { instructions }]) =>
        instructions ? `## ${serverLabel(name)}\n${shorten(instructions, MAX_SERVER_INSTRUCTIONS)}` : [],
      );
  return shorten(sections.join('\n\n'), MAX_INSTRUCTIONS) || undefined;
}
