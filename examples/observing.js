// Reports a server that cannot start, shows its machine's states, and serves metrics.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { createMetrics, createRuntime } from 'mcp-signalbox';

const config = { mcpServers: { broken: { command: 'no-such-program', restart: 'never' } } };
const runtime = createRuntime(config, {
  inspect(event) {
    if (event.type === '@xstate.snapshot') console.error(event.actorRef.id, event.snapshot.value);
  },
});

runtime.events$.subscribe((event) => {
  if (event.type === 'transition' && event.to === 'failed') console.error(event.server, event.reason);
});

const metrics = await createMetrics(runtime);
const server = createServer(async (_request, response) => {
  response.writeHead(200, { 'content-type': metrics.contentType }).end(await metrics.text());
});

await once(server.listen(0, '127.0.0.1'), 'listening');
await runtime.settled();
console.log(await (await fetch(`http://127.0.0.1:${server.address().port}/metrics`)).text());

server.close();
await runtime.close();
