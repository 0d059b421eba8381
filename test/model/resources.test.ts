import { McpServer, ResourceTemplate } from '@modelcontextprotocol/server';
import { createToolset } from 'mcp-signalbox';
import { expect, test } from 'vitest';
import { start } from '../fixtures/harness.js';
import { listedServer } from '../fixtures/listed-server.js';
import { callOf, readResult } from '../fixtures/provider-rules.js';

function library(name, uris) {
  const instance = new McpServer({ name, version: '1' });
  const read = (uri) => ({ contents: [{ uri: uri.href, text: `${name} has ${uri.href}` }] });
  for (const uri of uris) instance.registerResource(uri, uri, {}, read);
  instance.registerResource('row', new ResourceTemplate(`${name}://rows/{id}`, { list: undefined }), {}, read);
  return { type: 'sdk', instance };
}

async function open(config, rules?) {
  const mcpServers = { a: library('a', ['doc://one', 'doc://both']), b: library('b', ['doc://two', 'doc://both']) };
  const runtime = start({ mcpServers, ...config });
  await runtime.settled();
  const toolset = createToolset(rules ? runtime.view(rules) : runtime, { provider: 'anthropic' });
  return { toolset, call: async (name, args) => readResult(await toolset.dispatch(callOf('anthropic', name, args))) };
}

test('one tool lists the resources and templates of every server, a page at a time', async () => {
  const uris = Array.from({ length: 120 }, (_, index) => `doc://n${index}`);
  const { call } = await open({ mcpServers: { a: library('a', uris), b: library('b', ['doc://two']) } });
  const first = (await call('list_resources')).text.split('\n');
  expect(JSON.parse(first[0])).toEqual({ server: 'a', uriTemplate: 'a://rows/{id}', name: 'row' });
  expect(first.at(-1)).toBe('[23 more. Call again with offset 100.]');
  expect((await call('list_resources', { offset: 100 })).text.split('\n')).toHaveLength(23);
  expect((await call('list_resources', { server: 'b' })).text.split('\n')).toHaveLength(2);
  expect(await call('list_resources', { server: 'c' })).toMatchObject({ isError: true });
});

test('a read goes to the server that owns the URI, and asks which if several do', async () => {
  const { call } = await open();
  const read = async (args) => (await call('read_resource', args)).text;
  expect(await read({ uri: 'doc://two' })).toBe('[Resource doc://two]\nb has doc://two');
  expect(await read({ uri: 'a://rows/7' })).toContain('a has a://rows/7');
  expect(await read({ uri: 'doc://both' })).toMatch(/which `server`.*a, b/);
  expect(await read({ uri: 'doc://both', server: 'b' })).toContain('b has');
  expect(await read({ uri: 'doc://none' })).toContain('No server lists');
});

test("a denied server's resources are neither listed nor read", async () => {
  const { call } = await open({ permissions: { default: 'allow', deny: ['mcp__b'] } });
  expect((await call('list_resources')).text).not.toContain('doc://two');
  const refused = await call('read_resource', { uri: 'doc://two', server: 'b' });
  expect(refused).toMatchObject({ isError: true, text: expect.stringContaining('mcp__b') });
});

test.each([
  ['its name', { permissions: { default: 'allow', deny: ['read_resource'] } }],
  ['a wildcard', { permissions: { default: 'allow', deny: ['read_reso*'] } }],
  ['a view', {}, { allow: ['mcp__b'], deny: ['read_resource'] }],
])('a deny rule hides a built-in and refuses its call, by %s', async (_, config, rules = undefined) => {
  const { toolset, call } = await open(config, rules);
  expect(toolset.tools().map(({ name }) => name)).toEqual(['read_result', 'list_resources']);
  expect((await call('read_resource', { uri: 'doc://two' })).isError).toBe(true);
});

test('a resource link names its server, and brings the tools to read it with', async () => {
  const run = () => ({ content: [{ type: 'resource_link', uri: 'doc://new', name: 'new' }] });
  const { toolset, call } = await open({ mcpServers: { s: listedServer([{ name: 'make', run }]) } });
  const canRead = () => toolset.tools().some(({ name }) => name === 'read_resource');
  expect(canRead()).toBe(false);
  expect((await call('mcp__s__make')).text).toContain('{"server":"s","uri":"doc://new","name":"new"}');
  expect(canRead()).toBe(true);
});
