import { expect, test } from 'vitest';
import { recordEvents, start, textOf, toolNames, until } from '../fixtures/harness.js';
import { localServer, text } from '../fixtures/servers.js';

const withResource = (server) => {
  server.capabilities.resources = {};
  server.handlers['resources/list'] = () => ({ resources: [{ uri: 'x://1', name: 'one' }] });
  server.handlers['resources/read'] = ({ uri }) => ({ contents: [{ uri, text: 'secret' }] });
};

async function twoServers(config, options) {
  const [a, b] = [localServer(withResource), localServer(withResource)];
  const runtime = start({ mcpServers: { a: a.entry, b: b.entry }, ...config }, options);
  await runtime.settled();
  return { runtime, a, b };
}

test("a view's allow list is exhaustive, for tools, search, resources, servers and events", async () => {
  const { runtime, a, b } = await twoServers();
  const view = runtime.view({ allow: ['mcp__a__echo'] });
  const events = recordEvents(view);
  expect(view.snapshot()).toMatchObject({ tools: [{ name: 'mcp__a__echo' }], resources: [] });
  expect(Object.keys(view.snapshot().servers)).toEqual(['a']);
  expect((await view.search('echo')).map(({ name }) => name)).toEqual(['mcp__a__echo']);
  expect((await view.call('mcp__a__echo')).ok).toBe(true);
  for (const name of ['mcp__a__hang', 'mcp__b__echo', 'mcp__b__missing'])
    expect((await view.call(name)).error.code).toBe('denied');
  expect((await view.readResource('a', 'x://1')).error.code).toBe('denied');
  expect(events.map(({ name }) => name)).toEqual(['mcp__a__echo']);
  expect([a.connections, b.seen('tools/call').length]).toEqual([1, 0]);
});

test('a view widens nothing: not the permissions, and not the view that it is made from', async () => {
  const { runtime } = await twoServers({ permissions: { allow: ['mcp__a__echo'], deny: ['mcp__a__hang'] } });
  const view = runtime.view({ deny: ['mcp__b'] }).view({ allow: ['*'] });
  expect(toolNames(view)).toEqual(['mcp__a__echo']);
  expect((await runtime.view({ allow: ['mcp__b'] }).call('mcp__b__echo')).error.message).toContain('needs approval');
  expect(toolNames(runtime.view({ allow: [] }))).toEqual([]);
  expect(() => runtime.view({ deny: ['mcp_a'] })).toThrow('malformed');
});

test("a view's toolsRevision moves only with its own surface", async () => {
  const { runtime, a, b } = await twoServers();
  const view = runtime.view({ allow: ['mcp__a'] });
  const { toolsRevision } = view.snapshot();
  for (const [server, count] of [
    [b, 5],
    [a, 6],
  ]) {
    expect(view.snapshot().toolsRevision).toBe(toolsRevision);
    server.tool('new');
    server.changed();
    await until(runtime, ({ tools }) => tools.length === count);
  }
  expect(view.snapshot().toolsRevision).toBe(toolsRevision + 1);
});

test('denying a whole server hides and refuses its resources', async () => {
  const { runtime } = await twoServers({ permissions: { deny: ['mcp__b__*'] } });
  expect(runtime.snapshot().resources.map(({ server }) => server)).toEqual(['a']);
  expect((await runtime.readResource('a', 'x://1')).ok).toBe(true);
  expect((await runtime.readResource('b', 'x://1')).error.code).toBe('denied');
});

test('an alias or a replacement keeps its provenance, for rules and for routing', async () => {
  const own = { name: 'own', description: '', inputSchema: {}, run: () => text('built in') };
  const aliases = { say: 'mcp__a__echo', mcp__a__hang: 'mcp__b__echo', mcp__b__hang: 'own' };
  const { runtime, a, b } = await twoServers(
    { aliases, permissions: { allow: ['mcp__a', 'own'] } },
    { builtins: [own] },
  );
  expect(
    runtime.snapshot().tools.map(({ name, server, definition }) => `${name} ${server} ${definition.name}`),
  ).toEqual([
    ...[
      'mcp__a__echo a echo',
      'mcp__a__hang b echo',
      'mcp__b__echo b echo',
      'mcp__b__hang null own',
      'own null own',
      'say a echo',
    ],
  ]);
  expect(textOf(await runtime.call('say', { text: 'hi' }))).toBe('hi');
  expect(textOf(await runtime.call('mcp__b__hang'))).toBe('built in');
  expect((await runtime.call('mcp__a__hang')).error.message).toContain('add "mcp__b__echo"');
  expect([a, b].map((server) => server.seen('tools/call').length)).toEqual([1, 0]);
  expect(toolNames(runtime.view({ allow: ['say'] }))).toEqual(['say']);
  expect(toolNames(runtime.view({ allow: ['mcp__a__*'] }))).toEqual(['mcp__a__echo', 'say']);
});
