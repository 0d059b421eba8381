import { runHost } from '../hosts/run.js';
import { atMost, interleave, pick, reportRatio } from '../report.js';
import { bareStdio } from '../servers/launch.js';

export async function run() {
  const sit = (client) => () => runHost('first-call.js', { client, server: bareStdio(), idleMs: 1000 });
  const pairs = await interleave(3, sit('signalbox'), sit('sdk'));
  reportRatio('resident', pick(pairs, 'residentMb'), 'MB', { target: atMost(1.25), isGate: false });
  reportRatio('heap after collection', pick(pairs, 'heapMb'), 'MB');
}
