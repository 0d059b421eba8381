// Counts from outside: every hash and every sort in the process is watched for the names of each server's tools.
import { Hash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { createRuntime } from 'mcp-signalbox';
import { until } from '../observe.js';
import { atLeast, atMost, report } from '../report.js';
import { BareServer } from '../servers/bare.js';

const SERVERS = 100;
const TOOLS = 20;
const TOOL_OWNER = /server\d+(?=_(tool|v)\d)/g;
const AFTERMATH_MS = 200;

export async function run() {
  const servers = Array.from(
    { length: SERVERS },
    (_, index) => new BareServer({ name: `server${index}`, tools: TOOLS }),
  );
  const mcpServers = Object.fromEntries(servers.map((instance) => [instance.name, { type: 'sdk', instance }]));
  const changed = servers[SERVERS / 2];
  let runtime;

  const atStart = await serversTouchedBy(async () => {
    runtime = createRuntime({ mcpServers, permissions: { allow: ['mcp__*__*'] } });
    await until(runtime, ({ tools }) => tools.length === SERVERS * TOOLS);
  });
  const atChange = await serversTouchedBy(async () => {
    const added = `${changed.name}_v${changed.change()}`;
    await until(runtime, ({ tools }) => tools.some(({ definition }) => definition.name === added));
  });
  await runtime.close();

  for (const work of ['hashed', 'sorted']) {
    // These two prove that the count sees such work.
    const seen = atStart[work].size + Number(atChange[work].delete(changed.name));
    report(`servers ${work} at the start, and the one`, seen, { unit: '', target: atLeast(SERVERS + 1) });
    report(`other servers ${work} for the change`, atChange[work].size, { unit: '', target: atMost(0) });
  }
}

async function serversTouchedBy(work) {
  const touched = { hashed: new Set(), sorted: new Set() };
  const note = (owners, text) => {
    for (const [owner] of text.matchAll(TOOL_OWNER)) owners.add(owner);
  };
  const restorers = [
    spyOn(Hash.prototype, 'update', (_hash, data) => note(touched.hashed, String(data))),
    spyOn(Array.prototype, 'sort', (items) => note(touched.sorted, JSON.stringify(items))),
    spyOn(Array.prototype, 'toSorted', (items) => note(touched.sorted, JSON.stringify(items))),
  ];
  await work();
  await sleep(AFTERMATH_MS);
  for (const restore of restorers) restore();
  return touched;
}

function spyOn(prototype, method, watch) {
  const original = prototype[method];
  prototype[method] = function (...args) {
    watch(this, ...args);
    return original.apply(this, args);
  };
  return () => {
    prototype[method] = original;
  };
}
