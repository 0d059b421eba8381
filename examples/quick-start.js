import { createRuntime, loadConfig } from 'mcp-signalbox';

const { config } = await loadConfig({ file: 'runtime.config.json' });
const runtime = createRuntime(config); // returns at once
runtime.events$.subscribe((event) => event.type === 'transition' && console.log(event.server, event.to));

const outcome = await runtime.call('mcp__everything__get-sum', { a: 1, b: 2 }); // waits for that server alone
console.log(outcome.ok ? outcome.result.content : outcome.error); // an error has code, delivery and message
await runtime.close();
