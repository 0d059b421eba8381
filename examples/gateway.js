// Mounts the gateway in a web server of your own, and calls a tool through it as any MCP client would.
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client';
import { createGateway, createRuntime } from 'mcp-signalbox';

const shout = {
  name: 'shout',
  description: 'Repeats a text in capitals.',
  inputSchema: { type: 'object', properties: { text: { type: 'string' } }, required: ['text'] },
  annotations: { readOnlyHint: true },
  run: ({ text }) => ({ content: [{ type: 'text', text: text.toUpperCase() }] }),
};

const token = randomUUID();
const runtime = createRuntime({ mcpServers: {} }, { builtins: [shout] });
const gateway = await createGateway(runtime, { token, adminToken: randomUUID() });
const server = createServer((request, response) => {
  gateway.handle(request, response, () => response.end('Your own routes go here.\n'));
});
await once(server.listen(0, '127.0.0.1'), 'listening');

const url = new URL(`http://127.0.0.1:${server.address().port}/mcp`);
const client = new Client({ name: 'example', version: '1.0.0' });
await client.connect(
  new StreamableHTTPClientTransport(url, { requestInit: { headers: { authorization: `Bearer ${token}` } } }),
);
const { content } = await client.callTool({ name: 'shout', arguments: { text: 'all clear' } });
console.log(content[0].text);

await client.close();
await gateway.close();
server.close();
await runtime.close();
