import { createToolset } from 'mcp-signalbox';
import { expect, test } from 'vitest';
import { recordEvents, referenceServer, start, untilState } from '../fixtures/harness.js';
import { listedServer, textResult } from '../fixtures/listed-server.js';
import { callOf, readResult, refusalsOf, unwrap } from '../fixtures/provider-rules.js';

const numbered = (count, description = '') =>
  Array.from({ length: count }, (_, index) => ({
    name: `t${index}`,
    description: `group${index % 10} ${description}`,
  }));

async function open(config, { provider = 'anthropic', ...options } = {}, runtimeOptions = {}) {
  const runtime = start(config, runtimeOptions);
  await runtime.settled();
  const toolset = createToolset(runtime, { provider, ...options });
  const names = () => toolset.tools().map((tool) => unwrap(tool).name);
  const call = async (name, args) => readResult(await toolset.dispatch(callOf(provider, name, args)));
  return { runtime, toolset, names, call };
}

test('the definitions are the same through a crash and whatever the host does to its copy', async () => {
  const { runtime, toolset } = await open({ mcpServers: { memory: referenceServer('memory') } });
  const before = JSON.stringify(toolset.tools());
  toolset.tools().at(-1).input_schema.changed = true;
  process.kill(runtime.snapshot().servers.memory.pid, 'SIGKILL');
  await untilState(runtime, 'memory', 'failed');
  expect(JSON.stringify(toolset.tools())).toBe(before);
  await untilState(runtime, 'memory', 'ready');
  expect(JSON.stringify(toolset.tools())).toBe(before);
});

test('the definitions follow the surface, and a view narrows them and the calls', async () => {
  const a = listedServer(numbered(2));
  const { runtime, names } = await open({ mcpServers: { a } });
  expect(names()).toEqual(['read_result', 'mcp__a__t0', 'mcp__a__t1']);
  await runtime.configure({ mcpServers: { a, b: listedServer(numbered(1)) }, permissions: { default: 'allow' } });
  await untilState(runtime, 'b', 'ready');
  expect(names()).toContain('mcp__b__t0');

  const narrow = createToolset(runtime.view({ allow: ['mcp__b__*'] }), { provider: 'anthropic', defer: true });
  const call = async (name, args) => readResult(await narrow.dispatch(callOf('anthropic', name, args)));
  expect((await call('search_tools', { query: 'group0' })).text).not.toContain('mcp__a__');
  expect(narrow.tools().map(({ name }) => name)).toEqual(['search_tools', 'read_result', 'mcp__b__t0']);
  expect((await call('mcp__a__t0')).isError).toBe(true);
});

test('with defer, the model starts with search and alwaysLoad, and what it finds is appended', async () => {
  const mcpServers = { a: listedServer(numbered(30), { alwaysLoad: ['t7'] }) };
  const { toolset, names, call } = await open({ mcpServers }, { defer: true, alwaysLoad: ['mcp__a__t8'] });
  const first = toolset.tools();
  expect(first[0].description).toMatch(/servers include: a$/);
  expect(names()).toEqual(['search_tools', 'read_result', 'mcp__a__t7', 'mcp__a__t8']);
  expect((await call('search_tools', { query: 't3', limit: 1 })).text).toContain('- mcp__a__t3: group3');
  await call('search_tools', { query: 'group1' });
  await call('search_tools', { query: 't3', limit: 1 });
  expect(toolset.tools().slice(0, 4)).toEqual(first);
  expect(names().slice(4)).toEqual(['mcp__a__t3', 'mcp__a__t1', 'mcp__a__t11', 'mcp__a__t21']);
});

test('a search never asks, and says which servers there are and which are missing', async () => {
  const mcpServers = { a: listedServer(numbered(1)), broken: { command: 'no-such-command-here' } };
  const { call } = await open({ mcpServers, permissions: { default: 'ask' } }, { defer: true });
  expect((await call('search_tools', { query: 'zzz' })).text).toMatch(/^No tool matches.*: a\n.*\n- broken: .*no-such/);
});

test.each([
  ['auto', 'anthropic', 40, 0, false],
  ['auto', 'anthropic', 40, 2500, true],
  ['auto', 'openai', 128, 0, true],
  [undefined, 'anthropic', 200, 2500, false],
  [undefined, 'openai', 127, 2500, false],
  [undefined, 'openai', 128, 0, true],
  [undefined, 'gemini', 512, 0, true],
])('defer: %s for %s with %i tools of %i characters defers: %s', async (defer, provider, count, length, defers) => {
  const { names } = await open(
    { mcpServers: { a: listedServer(numbered(count, 'x'.repeat(length))) } },
    { provider, defer },
  );
  expect(names()).toHaveLength(defers ? 2 : count + 1);
});

test("defer: false past the provider's limit gives every tool, with a warning", async () => {
  const mcpServers = { a: listedServer(numbered(200)) };
  const { runtime, names } = await open({ mcpServers }, { provider: 'openai', defer: false });
  const warnings = recordEvents(runtime, 'warning');
  expect([names().length, names().length]).toEqual([201, 201]);
  expect(warnings).toMatchObject([{ message: expect.stringContaining('takes 128') }]);
});

test("neither alwaysLoad nor many searches take the list past the provider's limit", async () => {
  const mcpServers = { a: listedServer(numbered(150), { alwaysLoad: true }), b: listedServer(numbered(200, 'other')) };
  const { toolset, names, call } = await open({ mcpServers }, { provider: 'openai', defer: true });
  for (let group = 0; group < 10; group++) {
    const { text } = await call('search_tools', { query: `other group${group}`, limit: 20 });
    expect(refusalsOf('openai', toolset.tools())).toEqual([]);
    expect(names()).toEqual(expect.arrayContaining(text.match(/mcp__\w+/g)));
  }
});

test('arguments that are not JSON are refused in words, and blank ones are none', async () => {
  const { call } = await open({ mcpServers: { a: listedServer(numbered(1)) } }, { provider: 'openai' });
  expect((await call('mcp__a__t0', '{"a":')).text).toMatch(/^Error: The call did not run.*not valid JSON/);
  expect((await call('mcp__a__t0', '')).text).toBe('{}');
});

test("a host's tool replaces a built-in, and a name that Gemini refuses is respelled", async () => {
  const builtins = ['read_result', '3d'].map((name) => ({
    name,
    description: name,
    inputSchema: { type: 'object' },
    run: (_, { caller }) => textResult(`${name} for ${caller}`),
  }));
  const { names, call } = await open({}, { provider: 'gemini', caller: 'ann' }, { builtins });
  expect(names()).toEqual(['_3d', 'read_result']);
  expect([(await call('_3d')).text, (await call('read_result')).text]).toEqual(['3d for ann', 'read_result for ann']);
});

test('an unknown provider is named', () => {
  expect(() => createToolset(start({}), { provider: 'constructor' })).toThrow(/"constructor".*anthropic, openai/);
});

const SHAPES = {
  anthropic: 'tool_use block',
  openai: 'entry of tool_calls',
  'openai-responses': 'function_call item',
  gemini: 'functionCall',
};

test.each(Object.entries(SHAPES))('a toolset for %s runs nothing but a %s', async (provider, shape) => {
  const { runtime, toolset } = await open({ mcpServers: { a: listedServer(numbered(1)) } }, { provider });
  const calls = recordEvents(runtime, 'call');
  const others = Object.keys(SHAPES).flatMap((other) => (other === provider ? [] : callOf(other, 'mcp__a__t0')));
  const wrapped = [[callOf(provider, 'mcp__a__t0')], { functionCall: callOf('gemini', 'mcp__a__t0') }];
  for (const wrong of [...others, ...wrapped, undefined, null, 'mcp__a__t0', {}, { type: 'text', text: 'Hello.' }]) {
    await expect(toolset.dispatch(wrong)).rejects.toMatchObject({
      name: 'TypeError',
      message: expect.stringContaining(shape),
    });
  }
  expect(calls).toEqual([]);
});
