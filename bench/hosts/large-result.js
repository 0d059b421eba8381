// A process that gets one result of `bytes`, and prints what that cost.
import { createRuntime } from 'mcp-signalbox';
import { retainedBytes, textOf } from '../observe.js';

const { server, bytes } = JSON.parse(process.argv[2]);
const runtime = createRuntime({ mcpServers: { bench: server }, permissions: { default: 'allow' } });
const fetchText = async (bytes) => textOf(await runtime.call('mcp__bench__large', { bytes }));

for (let warmUp = 0; warmUp < 20; warmUp++) await fetchText(10_000);
await retainedBytes();
const residentBefore = process.memoryUsage.rss();

const startedAt = performance.now();
const text = await fetchText(bytes);
const ms = performance.now() - startedAt;
if (text.length !== bytes) throw new Error(`The result has ${text.length} bytes, not ${bytes}.`);

const megabytes = (process.resourceUsage().maxRSS * 1024 - residentBefore) / 1e6;
console.log(JSON.stringify({ ms, megabytes }));
await runtime.close();
