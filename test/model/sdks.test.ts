import { GoogleGenAI } from '@google/genai';
import { createToolset } from 'mcp-signalbox';
import { expect, test } from 'vitest';
import { fixture, launch, start } from '../fixtures/harness.js';
import { listedServer } from '../fixtures/listed-server.js';
import { startProvider } from '../fixtures/provider-server.js';

function compile(file, ...flags) {
  const options = '--ignoreConfig --noEmit --strict --skipLibCheck --module nodenext --types node'.split(' ');
  return launch(process.execPath, [
    fixture('../../node_modules/typescript/bin/tsc'),
    ...options,
    ...flags,
    fixture(file),
  ]).ended;
}

test('the types fit the official SDKs without casts', async () => {
  expect(await compile('provider-types.ts')).toMatchObject({ code: 0, stdout: '' });
});

test("the package's types need no provider's SDK", async () => {
  const { stdout } = await compile('../../dist/src/index.d.ts', '--listFilesOnly');
  expect(stdout).toContain('toolset.d.ts');
  expect(stdout).not.toMatch(/node_modules\/(@anthropic-ai|openai|@google)\//);
});

test("Gemini's SDK carries a toolset's definitions, call and result", async () => {
  const { origin, requests } = await startProvider([{ calls: [['mcp__s__echo', { n: 1 }]] }, { text: 'Done.' }]);
  const runtime = start({ mcpServers: { s: listedServer([{ name: 'echo' }]) } });
  await runtime.settled();
  const toolset = createToolset(runtime, { provider: 'gemini' });
  const { models } = new GoogleGenAI({ apiKey: 'none', vertexai: false, httpOptions: { baseUrl: origin } });
  const contents = [{ role: 'user', parts: [{ text: 'Echo.' }] }];
  const config = { tools: [{ functionDeclarations: toolset.tools() }] };
  const { candidates, functionCalls } = await models.generateContent({ model: 'scripted', contents, config });
  contents.push(candidates[0].content, { role: 'user', parts: [await toolset.dispatch(functionCalls[0])] });
  await models.generateContent({ model: 'scripted', contents, config });
  expect(requests[1]).toMatchObject({ tools: ['read_result', 'mcp__s__echo'], results: [{ text: '{"n":1}' }] });
});
