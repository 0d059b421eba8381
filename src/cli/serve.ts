import { once } from 'node:events';
import { internalsOf } from '../contract/internals.js';
import type { Runtime } from '../contract/runtime.js';
import { isLoopback } from '../gateway/http/guards.js';
import { Hub } from '../gateway/hub.js';
import { serveStreams } from '../gateway/stdio.js';
import { DRAIN_MS } from '../gateway/traffic.js';
import { recordHistory } from '../observe/history/recorder.js';
import type { ServeFlags } from './commands/gateway.js';
import { historyOf } from './history.js';
import { OwnEntries } from './own-entries.js';
import { withRuntime } from './session.js';
import { UsageError } from './terminal.js';
import { printTransitions } from './transitions.js';

export async function serve(flags: ServeFlags): Promise<void> {
  const { http } = flags;
  if (http && flags.auth === false && !isLoopback(http.host)) {
    throw new UsageError(`--no-auth is for loopback only, and ${http.host} is not. Use a token, or 127.0.0.1.`);
  }
  const ownEntries = new OwnEntries(http);
  const adjust = ownEntries.adjust.bind(ownEntries);
  return withRuntime(flags, { longRunning: true, drainMs: 0, interactive: false, adjust }, async (session) => {
    const { runtime } = session;
    internalsOf(runtime).expectPeers();
    ownEntries.follow(runtime);
    recordHistory(runtime, historyOf(flags));
    printTransitions(runtime.events$, (line) => process.stderr.write(`${line}\n`));
    const stopped = session.stopping.aborted ? Promise.resolve() : once(session.stopping, 'abort');
    if (http) await (await import('./serve-http.js')).serveHttp(runtime, http, flags, ownEntries, stopped);
    else await serveStdio(runtime, flags, stopped);
    return 0;
  });
}

async function serveStdio(runtime: Runtime, flags: ServeFlags, stopped: Promise<unknown>): Promise<void> {
  const hub = new Hub(runtime, flags);
  const served = serveStreams(hub, process.stdin, process.stdout, true);
  await Promise.race([served, stopped.then(() => hub.traffic.close(Date.now() + DRAIN_MS))]);
  await served;
  process.stdin.destroy();
}
