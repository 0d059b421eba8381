import assert from 'node:assert/strict';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { BYTE_PIPE, CLI, ECHO_SERVER, median, SDK_PROXY } from './programs.js';

const WARM_UP_CALLS = 5000;
const CALLS_PER_TURN = 250;
const TURNS_PER_ROUND = 6;
const MAX_RATIO = 2.5;

/** One call at a time from the SDK's client, over each way to the same server. */
export async function compareStdio({ config, env, rounds }) {
  const ways = [
    { way: 'direct', args: [ECHO_SERVER] },
    { way: 'byte pipe', args: [BYTE_PIPE] },
    { way: 'SDK proxy', args: [SDK_PROXY, 'stdio'] },
    { way: 'Signalbox', args: [CLI, 'serve', '--config', config], name: 'echo__echo' },
  ].map((way) => ({ name: 'echo', ...way, client: new Client({ name: 'bench', version: '1.0.0' }), medians: [] }));
  try {
    for (const way of ways) {
      await way.client.connect(
        new StdioClientTransport({ command: process.execPath, args: way.args, env, stderr: 'ignore' }),
      );
      await medianCall(way, WARM_UP_CALLS);
    }
    for (let turn = 0; turn < rounds * TURNS_PER_ROUND; turn++) {
      for (const way of ways) way.medians.push(await medianCall(way, CALLS_PER_TURN));
    }
  } finally {
    await Promise.all(ways.map(({ client }) => client.close()));
  }

  const ratioOf = ({ medians }) => median(medians.map((ms, turn) => ms / ways[0].medians[turn]));
  const row = (way) => ({
    'median µs': Math.round(median(way.medians) * 1000),
    ratio: Number(ratioOf(way).toFixed(2)),
  });
  console.log('stdio, one call at a time');
  console.table(Object.fromEntries(ways.map((way) => [way.way, row(way)])));
  const ratio = ratioOf(ways.at(-1));
  return [{ label: 'stdio, time against direct', ratio, target: `at most ${MAX_RATIO}x`, met: ratio <= MAX_RATIO }];
}

async function medianCall({ client, name }, calls) {
  const times = [];
  for (let call = 0; call < calls; call++) {
    const message = `call ${call}`;
    const start = performance.now();
    const { content } = await client.callTool({ name, arguments: { message } });
    times.push(performance.now() - start);
    assert.equal(content[0].text, message);
  }
  return median(times);
}
