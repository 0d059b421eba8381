// Bare servers, so that the time and the memory are the runtime's. Those over HTTP share one other process.
import { runHost } from '../hosts/run.js';
import { atMost, interleave, pick, reportRatio } from '../report.js';
import { startHttp } from '../servers/launch.js';

const TOOLS = 20;

export async function run() {
  await compare('in-process', 3);
  const http = await startHttp({ tools: TOOLS });
  await compare('HTTP', 3, http.entry('NAME').url).finally(http.stop);
}

async function compare(kind, rounds, url) {
  const connect = (count) => () => runHost('many-servers.js', { count, tools: TOOLS, url });
  const pairs = await interleave(rounds, connect(1000), connect(100));
  reportRatio(`${kind}, time until all are listed`, pick(pairs, 'ms'), 'ms', { target: atMost(12) });
  reportRatio(`${kind}, memory retained`, pick(pairs, 'megabytes'), 'MB', { target: atMost(12) });
}
