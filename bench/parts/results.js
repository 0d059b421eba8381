// The bare server's own work on a result is linear, so anything worse is the client's.
import { runHost } from '../hosts/run.js';
import { atMost, interleave, pick, reportRatio } from '../report.js';
import { bareStdio, startHttp } from '../servers/launch.js';

export async function run() {
  await compare('stdio', bareStdio());
  for (const streams of [false, true]) {
    const http = await startHttp({ streams });
    await compare(streams ? 'HTTP event stream' : 'HTTP JSON', http.entry('bench')).finally(http.stop);
  }
}

async function compare(kind, server) {
  const fetchResult = (bytes) => () => runHost('large-result.js', { server, bytes });
  const pairs = await interleave(7, fetchResult(32_000_000), fetchResult(3_200_000));
  reportRatio(`${kind}, time`, pick(pairs, 'ms'), 'ms', { target: atMost(12) });
  reportRatio(`${kind}, rise in peak memory`, pick(pairs, 'megabytes'), 'MB', { target: atMost(12) });
}
