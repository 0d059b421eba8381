// The targets are held on the bare server, because there the client sets the pace. A server built on the SDK spends
// about as long on a call as the SDK's client does, so it caps both clients.

import { library, sdk, shopOptions, using } from '../clients.js';
import { readPublicTools } from '../inputs/public-tools.js';
import { PLAIN, SMALL_CALLS } from '../inputs/tools.js';
import { leastClient } from '../least-client.js';
import { atLeast } from '../report.js';
import { bareStdio, sdkStdio, startHttp } from '../servers/launch.js';
import { compareRates, warmUp } from '../timing.js';

const MIX = Object.values(SMALL_CALLS);
const PLAIN_TARGETS = {
  // The least client, which only writes a call down and sends it, leaves 4 µs for all checks, rules and deadlines.
  1: { target: atLeast(1), isGate: false },
  64: { target: atLeast(1.5) },
};
const TARGETS = { 1: { target: atLeast(0.9) }, 64: { target: atLeast(1) } };
const HTTP_TARGETS = { 1: { target: atLeast(1) }, 64: { target: atLeast(1.5) } };

export async function run({ tools: folder }) {
  const server = bareStdio(shopOptions());
  await against(server, async (ours, theirs) => {
    await warmUp([ours, theirs], MIX);
    for (const [schema, call] of Object.entries(SMALL_CALLS)) {
      await compare(schema, ours, theirs, [call], call === PLAIN ? PLAIN_TARGETS : TARGETS);
      if (call === PLAIN) continue;
      const sides = [call, { ...call, tool: PLAIN.tool }].map((each) => () => ours.send(each));
      await compareRates('  against the same arguments with a plain schema', ...sides, {
        inFlight: 64,
        target: atLeast(0.85),
      });
    }
    await using([leastClient(server)], async (least) => {
      await warmUp([least], [PLAIN], 500);
      await compare('for scale, the least client', least, theirs, [PLAIN], {});
    });
  });
  await against(sdkStdio(), async (ours, theirs) => {
    await warmUp([ours, theirs], [PLAIN], 500);
    await compare('a server built on the SDK', ours, theirs, [PLAIN], {});
  });
  const http = await startHttp(shopOptions());
  await against(http.entry('shop'), async (ours, theirs) => {
    await warmUp([ours, theirs], MIX);
    await compare('all four over HTTP', ours, theirs, MIX, HTTP_TARGETS);
  }).finally(http.stop);
  if (folder) await compareOnPublicTools(readPublicTools(folder));
}

function compareOnPublicTools({ tools, calls }) {
  return against(bareStdio(shopOptions(tools)), async (ours, theirs) => {
    const valid = [];
    for (const call of calls) if (await ours.send(call).catch(() => false)) valid.push(call);
    await warmUp([ours, theirs], valid, 2000);
    await compare(`${valid.length} of ${tools.length} public tools in turn`, ours, theirs, valid, TARGETS);
  });
}

const against = (server, work) => using([library(server), sdk(server)], work);

async function compare(label, ours, theirs, calls, targets) {
  for (const inFlight of [1, 64]) {
    const sides = [ours, theirs].map((client) => (index) => client.send(calls[index % calls.length]));
    await compareRates(`${label}, ${inFlight === 1 ? 'alone' : '64 in flight'}`, ...sides, {
      inFlight,
      ...targets[inFlight],
    });
  }
}
