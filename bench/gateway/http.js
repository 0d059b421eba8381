import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { Pool } from 'undici';
import { CLI, median, SDK_PROXY } from './programs.js';

const IN_FLIGHT = 32;
const MIN_RATIO = 2;
const VERSIONS = { legacy: '2025-11-25', modern: '2026-07-28' };
const CLIENT_INFO = { name: 'bench', version: '1.0.0' };

/** Calls a second with 32 in flight, from a client that is light enough not to be the limit. */
export async function compareHttp(setup) {
  const rows = {};
  const verdicts = [];
  for (const [era, version] of Object.entries(VERSIONS)) {
    const { proxy, gateway } = await measure(era, setup);
    const ratio = median(gateway.map((rate, round) => rate / proxy[round]));
    rows[version] = {
      'SDK proxy': Math.round(median(proxy)),
      Signalbox: Math.round(median(gateway)),
      ratio: Number(ratio.toFixed(2)),
    };
    const label = `HTTP ${version}, rate against the SDK proxy`;
    verdicts.push({ label, ratio, target: `at least ${MIN_RATIO}x`, met: ratio >= MIN_RATIO });
  }
  console.log(`HTTP, calls a second with ${IN_FLIGHT} in flight${setup.stream ? `, with ${setup.stream} open` : ''}`);
  console.table(rows);
  return verdicts;
}

async function measure(era, { config, env, rounds, seconds, stream }) {
  const children = [
    [SDK_PROXY, era],
    [CLI, 'serve', '--http', '127.0.0.1:0', '--config', config],
  ].map((args) => spawn(process.execPath, args, { env, stdio: ['ignore', 'ignore', 'pipe'] }));
  const ended = children.map((child) => once(child, 'exit'));
  const pools = [];
  try {
    for (const url of await Promise.all(children.map(urlOf))) pools.push(new Pool(url));
    if (stream) {
      const headers = { authorization: `Bearer ${env.SIGNALBOX_ADMIN_TOKEN}` };
      const { statusCode, body } = await pools[1].request({ path: stream, method: 'GET', headers });
      assert.equal(statusCode, 200);
      body.on('error', () => {}).resume();
    }
    const calls = {
      proxy: await caller(pools[0], era, 'echo', env.SIGNALBOX_TOKEN),
      gateway: await caller(pools[1], era, 'echo__echo', env.SIGNALBOX_TOKEN),
    };
    const rates = { proxy: [], gateway: [] };
    for (const way in calls) await rateOf(calls[way], seconds);
    for (let round = 0; round < rounds; round++) {
      for (const way in calls) rates[way].push(await rateOf(calls[way], seconds));
    }
    return rates;
  } finally {
    await Promise.all(pools.map((pool) => pool.destroy()));
    for (const child of children) child.kill();
    await Promise.all(ended);
  }
}

export function urlOf(child) {
  return new Promise((resolve, reject) => {
    createInterface({ input: child.stderr }).on('line', (line) => {
      const url = /listening on (\S+)/.exec(line)?.[1];
      if (url) resolve(url);
    });
    child.on('exit', () => reject(new Error(`${child.spawnargs.join(' ')} ended before it listened.`)));
  });
}

/** Shakes hands, and gives a function that makes one call and checks its answer. */
async function caller(pool, era, name, token) {
  const headers = {
    'content-type': 'application/json',
    accept: 'application/json, text/event-stream',
    authorization: `Bearer ${token}`,
    'mcp-protocol-version': VERSIONS[era],
  };
  const post = (message) =>
    pool.request({ path: '/mcp', method: 'POST', headers, body: JSON.stringify({ jsonrpc: '2.0', ...message }) });
  let _meta;
  if (era === 'legacy') {
    const params = { protocolVersion: VERSIONS.legacy, capabilities: {}, clientInfo: CLIENT_INFO };
    const answer = await post({ id: 0, method: 'initialize', params });
    await answer.body.dump();
    headers['mcp-session-id'] = answer.headers['mcp-session-id'];
    await (await post({ method: 'notifications/initialized' })).body.dump();
  } else {
    Object.assign(headers, { 'mcp-method': 'tools/call', 'mcp-name': name });
    _meta = {
      'io.modelcontextprotocol/protocolVersion': VERSIONS.modern,
      'io.modelcontextprotocol/clientInfo': CLIENT_INFO,
      'io.modelcontextprotocol/clientCapabilities': {},
    };
  }
  let lastId = 0;
  return async () => {
    const id = ++lastId;
    const { body } = await post({
      id,
      method: 'tools/call',
      params: { name, arguments: { message: `call ${id}` }, _meta },
    });
    const text = await body.text();
    assert.ok(text.includes(`"text":"call ${id}"`), text);
  };
}

async function rateOf(call, seconds) {
  const start = performance.now();
  let calls = 0;
  const loop = async () => {
    for (; performance.now() - start < seconds * 1000; calls++) await call();
  };
  await Promise.all(Array.from({ length: IN_FLIGHT }, loop));
  return calls / ((performance.now() - start) / 1000);
}
