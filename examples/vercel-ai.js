// The Vercel AI SDK runs the loop, and a toolset gives it the tools. Needs ANTHROPIC_API_KEY.
// node examples/vercel-ai.js runtime.config.json MODEL "the task"
import { anthropic } from '@ai-sdk/anthropic';
import { dynamicTool, generateText, jsonSchema, stepCountIs } from 'ai';
import { createRuntime, createToolset, loadConfig } from 'mcp-signalbox';

const [file, model, prompt] = process.argv.slice(2);
const runtime = createRuntime((await loadConfig({ file })).config);
// Name the provider behind the SDK's model, since the SDK passes schemas on as they are.
const toolset = createToolset(runtime, { provider: 'anthropic', images: false });

function adapt({ name, description, input_schema }) {
  return dynamicTool({
    description,
    inputSchema: jsonSchema(input_schema),
    async execute(input, { toolCallId, abortSignal }) {
      const { content, is_error } = await toolset.dispatch({ id: toolCallId, name, input }, { signal: abortSignal });
      if (is_error) throw new Error(content[0].text);
      return content[0].text;
    },
  });
}

try {
  await runtime.settled();
  const tools = Object.fromEntries(toolset.tools().map((tool) => [tool.name, adapt(tool)]));
  const { text } = await generateText({ model: anthropic(model), tools, prompt, stopWhen: stepCountIs(20) });
  console.log(text);
} finally {
  await runtime.close();
}
