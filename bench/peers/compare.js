// bench/peers.js runs this in a network namespace. Its argument is the folder where the peers are installed.
import '../sandbox.js';
import { networkInterfaces } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { using } from '../clients.js';
import { importOrders, listOrders, ORDERS_PER_MB, SMALL_CALLS } from '../inputs/tools.js';
import { atLeast, atMost, interleave, median, pick, reportRatio, whole } from '../report.js';
import { keepBusy, warmUp } from '../timing.js';
import { gatewaysIn, start } from './gateways.js';

const START_ROUNDS = 11;
const JUST_STARTED_MS = 500;
/** V8 gives back what a start has used after some 8 s without work. */
const IDLE_MS = 15_000;
const IDLE_ROUNDS = 3;
const ROUNDS = 7;
const ROUND_MS = 150;
const ROWS = [
  ...Object.entries(SMALL_CALLS).flatMap(([schema, call]) => [
    [`${schema}, alone`, call, 1],
    [`${schema}, 64 in flight`, call, 64],
  ]),
  ['a result of 1 MB with an outputSchema', listOrders(ORDERS_PER_MB), 1],
  ['1 MB of rows as arguments', importOrders(ORDERS_PER_MB), 1],
];

if (Object.keys(networkInterfaces()).join() !== 'lo') throw new Error('Run this through `npm run bench:peers`.');
const gateways = gatewaysIn(process.argv[2]);
const [, ...peers] = Object.keys(gateways);

console.log('Against mcp-hub');
const both = [gateways.Signalbox, gateways['mcp-hub']];
const starts = await interleave(START_ROUNDS, ...both.map((gateway) => () => timeStart(gateway)));
reportRatio('from its start to its first answer', pick(starts, 'startMs'), 'ms', { target: atMost(1.1) });
reportRatio('resident memory half a second later', pick(starts, 'residentMb'), 'MB');
const idle = await Promise.all(
  Array.from({ length: IDLE_ROUNDS }, () => Promise.all(both.map((gateway) => timeStart(gateway, IDLE_MS)))),
);
reportRatio('resident memory when idle', pick(idle, 'residentMb'), 'MB', { target: atMost(1.1) });

console.log('Calls per second, against the faster peer');
await using(Object.values(gateways).map(start), async (...clients) => {
  await warmUp(clients, Object.values(SMALL_CALLS), 3000);
  for (const row of ROWS) await compare(clients, ...row);
});

async function timeStart(gateway, restMs = JUST_STARTED_MS) {
  const { startMs, residentMb, close } = await start(gateway);
  await sleep(restMs);
  const measured = { startMs, residentMb: residentMb() };
  await close();
  return measured;
}

async function compare([ours, ...others], label, call, inFlight) {
  const rateOf = async ({ send }) => (await keepBusy(() => send(call), inFlight, ROUND_MS)).rate;
  await rateOf(ours);
  const rivals = [];
  for (const [index, client] of others.entries()) {
    const refusal = await rateOf(client).then(
      () => undefined,
      (error) => error.message,
    );
    rivals.push({ name: peers[index], client, refusal, rates: [] });
  }
  const working = rivals.filter(({ refusal }) => !refusal);
  const ourRates = [];
  for (let round = 0; round < ROUNDS; round++) {
    ourRates.push(await rateOf(ours));
    for (const { client, rates } of working) rates.push(await rateOf(client));
  }
  const [best] = working.toSorted((a, b) => median(b.rates) - median(a.rates));
  const note = rivals.map(({ name, refusal, rates }) => `${name} ${refusal ?? whole(median(rates))}`).join(', ');
  const pairs = ourRates.map((rate, round) => [rate, best.rates[round]]);
  reportRatio(label, pairs, 'calls/s', { target: atLeast(2), note });
}
