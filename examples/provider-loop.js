// A tool loop of your own on Anthropic's SDK. Needs @anthropic-ai/sdk and ANTHROPIC_API_KEY.
// node examples/provider-loop.js runtime.config.json MODEL "the task"
import Anthropic from '@anthropic-ai/sdk';
import { createRuntime, createToolset, loadConfig } from 'mcp-signalbox';

const [file, model, task] = process.argv.slice(2);
const client = new Anthropic();
const runtime = createRuntime((await loadConfig({ file })).config);
const toolset = createToolset(runtime, { provider: 'anthropic' });
const messages = [{ role: 'user', content: task }];

try {
  await runtime.settled();
  while (true) {
    const reply = await client.messages.create({ model, max_tokens: 8000, tools: toolset.tools(), messages });
    const content = reply.content.filter((block) => block.type !== 'text' || block.text.trim());
    const results = [];
    for (const block of content) {
      if (block.type === 'text') console.log(block.text);
      if (block.type === 'tool_use') results.push(await toolset.dispatch(block));
    }
    if (results.length === 0) break;
    messages.push({ role: 'assistant', content }, { role: 'user', content: results });
  }
} finally {
  await runtime.close();
}
