// The model answers at once, so the time is the loop's own. A real model's reply takes a hundred times as long.
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Anthropic } from '@anthropic-ai/sdk';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { createRuntime, runAgent } from 'mcp-signalbox';
import { startModel } from '../agent/model.js';
import { using } from '../clients.js';
import { sandbox } from '../sandbox.js';
import { compareTimes } from '../timing.js';

const TURNS = 30;
const TASK = 'Keep the books.';
const BOOKS = {
  command: process.execPath,
  args: [fileURLToPath(new URL('../agent/books.js', import.meta.url)), join(sandbox, 'books')],
};

export async function run() {
  const model = await startModel({ turns: TURNS, contextTokens: Infinity, onTurn() {} });
  const provider = { baseURL: model.origin, apiKey: 'none' };
  const ours = createRuntime({ permissions: { default: 'allow' }, mcpServers: { books: BOOKS } });
  await using([ours, loopOnSdks(provider), model], async (runtime, theirs) => {
    async function converse(more) {
      const options = { provider: 'anthropic', model: 'scripted', task: TASK, maxTurns: Infinity, ...provider };
      const { status } = await runAgent(runtime, { ...options, ...more });
      if (status !== 'done') throw new Error(`The agent ended as ${status}.`);
    }
    const compare = (label, work) => compareTimes(`${TURNS} turns${label}`, work, theirs.converse, { rounds: 7 });
    await compare('', () => converse());
    await compare(', with a transcript', () => converse({ transcript: join(sandbox, `${randomUUID()}.jsonl`) }));
  });
}

/** The loop that one writes by hand, which checks and records nothing. */
async function loopOnSdks(provider) {
  const anthropic = new Anthropic(provider);
  const client = new Client({ name: 'bench', version: '1.0.0' });
  await client.connect(new StdioClientTransport(BOOKS));
  const prefix = 'mcp__books__';
  const listed = await client.listTools();
  const tools = listed.tools.map(({ name, inputSchema }) => ({ name: prefix + name, input_schema: inputSchema }));
  async function converse() {
    const messages = [{ role: 'user', content: [{ type: 'text', text: TASK }] }];
    for (;;) {
      const { content } = await anthropic.messages.create({ model: 'scripted', max_tokens: 1000, tools, messages });
      const [{ type, id, name, input }] = content;
      if (type !== 'tool_use') return;
      const result = await client.callTool({ name: name.slice(prefix.length), arguments: input });
      const answer = { type: 'tool_result', tool_use_id: id, content: result.content };
      messages.push({ role: 'assistant', content }, { role: 'user', content: [answer] });
    }
  }
  return { converse, close: () => client.close() };
}
