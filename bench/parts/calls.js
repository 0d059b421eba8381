// The targets are held on the bare server, because there the client sets the pace. A server built on the SDK spends
// about as long on a call as the SDK's client does, so it caps both clients.
import { library, sdk, shopOptions, using } from '../clients.js';
import { readPublicTools } from '../inputs/public-tools.js';
import { PLAIN, SMALL_CALLS } from '../inputs/tools.js';
import { atLeast } from '../report.js';
import { bareStdio, sdkStdio, startHttp } from '../servers/launch.js';
import { compareRates, warmUp } from '../timing.js';

const PLAIN_AIMS = { 1: 1, 64: 1.5 };
const MIX = Object.values(SMALL_CALLS);

export async function run({ tools: folder }) {
  await against(bareStdio(shopOptions()), async (ours, theirs) => {
    await warmUp([ours, theirs], MIX);
    for (const [schema, call] of Object.entries(SMALL_CALLS)) {
      await compare(
        schema,
        ours,
        theirs,
        [call],
        { 1: 0.9, 64: call === PLAIN ? 1.25 : 1 },
        call === PLAIN ? PLAIN_AIMS : {},
      );
      if (call === PLAIN) continue;
      const sides = [call, { ...call, tool: PLAIN.tool }].map((each) => () => ours.send(each));
      await compareRates('  against the same arguments with a plain schema', ...sides, {
        inFlight: 64,
        target: atLeast(0.85),
      });
    }
  });
  await against(sdkStdio(), async (ours, theirs) => {
    await warmUp([ours, theirs], [PLAIN], 500);
    await compare('a server built on the SDK', ours, theirs, [PLAIN], {});
  });
  const http = await startHttp(shopOptions());
  await against(http.entry('shop'), async (ours, theirs) => {
    await warmUp([ours, theirs], MIX);
    await compare('all four over HTTP', ours, theirs, MIX, { 1: 1, 64: 1.5 });
  }).finally(http.stop);
  if (folder) await compareOnPublicTools(readPublicTools(folder));
}

function compareOnPublicTools({ tools, calls }) {
  return against(bareStdio(shopOptions(tools)), async (ours, theirs) => {
    const valid = [];
    for (const call of calls) if (await ours.send(call).catch(() => false)) valid.push(call);
    await warmUp([ours, theirs], valid, 2000);
    await compare(`${valid.length} of ${tools.length} public tools in turn`, ours, theirs, valid, { 1: 0.9, 64: 1 });
  });
}

const against = (server, work) => using([library(server), sdk(server)], work);

async function compare(label, ours, theirs, calls, least, aims = {}) {
  for (const inFlight of [1, 64]) {
    const sides = [ours, theirs].map((client) => (index) => client.send(calls[index % calls.length]));
    const [target, aim] = [least, aims].map((bounds) => bounds[inFlight] && atLeast(bounds[inFlight]));
    await compareRates(`${label}, ${inFlight === 1 ? 'alone' : '64 in flight'}`, ...sides, { inFlight, target, aim });
  }
}
