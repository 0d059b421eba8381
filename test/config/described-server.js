// A stdio server with the tools `read` and `write`. The description of `write` is the text of the file that is its
// argument, and each start adds a line to that file's `.starts`.
import { appendFileSync, readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';

const [file] = process.argv.slice(2);
appendFileSync(`${file}.starts`, `${process.pid}\n`);

const tool = (name, description) => ({ name, description, inputSchema: { type: 'object' } });
const results = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: 'described', version: '1' },
  }),
  'tools/list': () => ({ tools: [tool('read', 'Reads.'), tool('write', readFileSync(file, 'utf8'))] }),
  'tools/call': ({ name }) => ({ content: [{ type: 'text', text: `${name} ran` }] }),
};

for await (const line of createInterface({ input: process.stdin })) {
  const { id, method, params } = JSON.parse(line);
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, result: results[method]?.(params) ?? {} }));
}
