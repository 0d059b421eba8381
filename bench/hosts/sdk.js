import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';

/** The baseline does the least that gets an answer: it lists no tools, checks no arguments and asks no permission. */
export async function connect(server) {
  const client = new Client({ name: 'bench', version: '1.0.0' });
  await client.connect(new StdioClientTransport(server));
  return {
    async echo(text) {
      const result = await client.callTool({ name: 'echo', arguments: { text } });
      return result.content[0].text;
    },
    close: () => client.close(),
  };
}
