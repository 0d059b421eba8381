// A process that connects to `count` servers, in-process or at `url`, and prints what that cost.
import { createRuntime } from 'mcp-signalbox';
import { retainedBytes, until } from '../observe.js';
import { BareServer } from '../servers/bare.js';

const { count, tools, url } = JSON.parse(process.argv[2]);

async function measure(prefix, count) {
  const entryOf = (name) =>
    url ? { type: 'http', url: url.replace('NAME', name) } : { type: 'sdk', instance: new BareServer({ name, tools }) };
  const names = Array.from({ length: count }, (_, index) => `${prefix}${index}`);
  const mcpServers = Object.fromEntries(names.map((name) => [name, entryOf(name)]));
  const bytesBefore = await retainedBytes();

  const startedAt = performance.now();
  const runtime = createRuntime({ mcpServers, permissions: { default: 'allow' } });
  // Following the stream has every snapshot on the way built, as a dashboard or a gateway would.
  await until(runtime, (snapshot) => snapshot.tools.length === count * tools, 120_000);
  const ms = performance.now() - startedAt;

  const megabytes = ((await retainedBytes()) - bytesBefore) / 1e6;
  await runtime.close();
  return { ms, megabytes };
}

// Loading and compiling cost the same for any count, and would hide how the rest grows.
await measure('warm', 100);
console.log(JSON.stringify(await measure('server', count)));
