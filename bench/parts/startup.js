// A server built on the SDK is the usual case, but its own slow start is part of both times and draws the ratio
// towards 1. The bare server starts as fast as Node does, so it shows the client alone.
import { runHost } from '../hosts/run.js';
import { atMost, interleave, pick, reportRatio } from '../report.js';
import { bareStdio, sdkStdio } from '../servers/launch.js';

const ROUNDS = 11;

export async function run() {
  for (const [kind, server] of Object.entries({ 'SDK-built server': sdkStdio(), 'bare server': bareStdio() })) {
    const start = (client) => () => runHost('first-call.js', { client, server }, []);
    const pairs = await interleave(ROUNDS, start('signalbox'), start('sdk'));
    reportRatio(kind, pick(pairs, 'ms'), 'ms', { target: atMost(1.25) });
  }
}
