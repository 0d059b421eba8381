import { Ajv2020 } from 'ajv/dist/2020.js';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { connect, desk, ERAS, mountOnce, said, send, wireClient } from '../fixtures/gateway/clients.js';
import { recordEvents } from '../fixtures/harness.js';
import { localServer } from '../fixtures/servers.js';

const words = (text) => text.split(' ');
const KEYWORDS = words(
  '$anchor $async $defs $dynamicRef $id $ref $schema additionalProperties allOf anyOf const default dependencies description ' +
    'enum examples exclusiveMinimum format formatMaximum id items maxLength minimum multipleOf not nullable pattern ' +
    'patternProperties prefixItems properties required title type uniqueItems x-mcp-header x-own a b',
);
const MEMBERS = words(
  '_meta annotations arguments audience description execution icons lastModified mimeType name priority readOnlyHint ' +
    'required size sizes src taskSupport theme title ui resourceUri visibility',
);
const leaf = fc.constantFrom(
  ...[null, true, false, 0, -1, 1.5, 7, '', [], {}],
  ...words('int string object null date-time a ( \\_ # #/$defs/a #/properties/a #/x-own #/nowhere #% urn:same'),
  'http://json-schema.org/draft-04/schema#',
  'http://json-schema.org/draft-07/schema#',
);
const objectOf = (keys, value, maxKeys = 3) => fc.dictionary(fc.constantFrom(...keys), value, { maxKeys });
const nested = (keys, depth) => {
  const inner = depth > 1 ? nested(keys, depth - 1) : leaf;
  return fc.oneof(leaf, fc.array(inner, { maxLength: 2 }), objectOf(keys, inner), objectOf(['a', 'b'], inner));
};
const junk = nested(MEMBERS, 3);
const node = objectOf(KEYWORDS, nested(KEYWORDS, 2), 2);
const schema = fc
  .tuple(objectOf(['a', 'b'], node), objectOf(['a'], node), node)
  .map(([properties, $defs, rest]) => ({ type: 'object', properties, $defs, ...rest }));
const bent = (own) =>
  fc
    .array(fc.tuple(objectOf(MEMBERS, junk), own), { minLength: 25, maxLength: 25 })
    .map((all) => all.map((pair) => Object.assign({}, ...pair)));
const name = fc.integer({ min: 0, max: 9999 }).map((number) => `n${number}`);
const block = fc.oneof(
  junk,
  fc.record(
    {
      type: fc.constantFrom('text', 'image', 'audio', 'resource', 'resource_link', 'video'),
      ...Object.fromEntries(words('text data mimeType uri name annotations _meta').map((key) => [key, junk])),
      resource: fc.record({ uri: leaf, text: leaf, blob: leaf }),
    },
    { requiredKeys: ['type'] },
  ),
);

/** A server that lists and answers whatever is put into `given`. */
function oddServer(given) {
  return localServer((server) => {
    server.capabilities = { tools: { listChanged: true }, prompts: {}, resources: {}, completions: {} };
    const lists = { 'tools/list': 'tools', 'prompts/list': 'prompts', 'resources/list': 'resources' };
    for (const [method, kind] of Object.entries({ ...lists, 'resources/templates/list': 'resourceTemplates' })) {
      server.handlers[method] = () => ({ [kind]: given[kind] ?? [] });
    }
    for (const method of ['tools/call', 'prompts/get', 'resources/read', 'completion/complete']) {
      server.handlers[method] = () => given.result;
    }
  });
}

async function beside(given) {
  const gateway = await mountOnce({ mcpServers: { odd: oddServer(given).entry } });
  return { ...gateway, url: `${gateway.url}/mcp` };
}

test('whatever one server lists or returns, both official clients get all of a healthy one and can call it', async () => {
  const well = desk('legacy', 'well');
  const { url, runtime } = await mountOnce({ mcpServers: { well } });
  const clients = await Promise.all(ERAS.map((era) => connect(era, `${url}/mcp`)));
  const listsOf = async ({ client }) => [
    ...(await client.listTools()).tools,
    ...(await client.listPrompts()).prompts,
    ...(await client.listResources()).resources,
    ...(await client.listResourceTemplates()).resourceTemplates,
  ];
  const healthy = await Promise.all(clients.map(listsOf));
  const ajv = new Ajv2020();
  const servers = fc.record({
    tools: bent(fc.record({ name, inputSchema: schema, outputSchema: fc.oneof(schema, schema, junk) })),
    prompts: bent(fc.record({ name })),
    resources: bent(
      fc.record({
        uri: fc.oneof(
          name,
          name.map((it) => `odd://${it}`),
        ),
      }),
    ),
    resourceTemplates: bent(fc.record({ uriTemplate: name.map((it) => `odd://${it}/{id`) })),
    result: fc.record({
      content: fc.array(block, { maxLength: 1 }),
      structuredContent: fc.oneof(objectOf(['a', 'b'], leaf), leaf),
      _meta: objectOf(['progressToken', 'a'], junk),
    }),
  });
  const property = fc.asyncProperty(servers, async (given) => {
    const odd = oddServer(JSON.parse(JSON.stringify(given))).entry;
    await runtime.configure({ mcpServers: { odd, well }, permissions: { default: 'allow' } });
    await runtime.settled();
    for (const [index, connected] of clients.entries()) {
      const listed = await listsOf(connected);
      expect(listed).toEqual(expect.arrayContaining(healthy[index]));
      expect(said(await connected.call('well__echo', { message: 'hi' }))).toBe('hi');
      const tools = listed.filter(({ name, inputSchema }) => inputSchema && name.startsWith('odd__'));
      expect(tools.length).toBeGreaterThan(5);
      for (const {
        inputSchema: { $schema, ...rest },
      } of tools) {
        if (!/draft-0/.test($schema)) expect(ajv.validateSchema(rest), JSON.stringify([rest, ajv.errors])).toBe(true);
      }
      // A client throws on a result that it cannot take.
      for (const tool of tools.slice(0, 4)) expect((await connected.call(tool.name)).content).toBeInstanceOf(Array);
    }
  });
  await fc.assert(property, {
    seed: Number(process.env.SEED ?? 17),
    numRuns: Number(process.env.RUNS ?? 20),
    endOnFailure: true,
  });
});

test('a definition is repaired where its meaning is plain, and its server is warned of what is left out', async () => {
  const properties = { n: { type: 'int', required: true }, any: true, gone: { $ref: '#/$defs/gone', title: 'Gone' } };
  const tools = [
    { name: 'a', description: null, inputSchema: { type: 'object', properties: [] } },
    { name: 'b', inputSchema: { type: 'object', properties }, outputSchema: { type: 'object', $ref: '#/$defs/gone' } },
  ];
  const { url, runtime } = await beside({
    tools,
    resources: [{ uri: 'notes.txt', size: '3' }],
    result: { contents: [{ text: 'hi' }] },
  });
  const warnings = recordEvents(runtime, 'warning');
  const { client } = await connect('legacy', url);
  const repaired = { n: { type: 'integer' }, any: {}, gone: { title: 'Gone' } };
  expect((await client.listTools()).tools).toEqual([
    { name: 'odd__a', inputSchema: { type: 'object', properties: {} } },
    { name: 'odd__b', inputSchema: { type: 'object', properties: repaired, required: ['n'] } },
  ]);
  const uri = 'signalbox://odd/notes.txt';
  expect((await client.listResources()).resources).toEqual([{ uri, name: 'notes.txt' }]);
  expect((await client.readResource({ uri })).contents).toEqual([{ uri, text: 'hi' }]);
  expect(warnings.map(({ server, message }) => `${server} ${message}`)).toEqual([
    expect.stringMatching(/^odd .* inputSchema.properties.gone.\$ref of "b", outputSchema of "b"\.$/),
    expect.stringMatching(/^odd .* size of "notes.txt"\.$/),
  ]);
});

describe.each(ERAS)('a %s client', (era) => {
  const outputSchema = { type: 'object', properties: { at: { type: 'string', format: 'date' } }, required: ['at'] };

  test.each([
    ['has no structured content', { content: [{ type: 'text', text: 'paid' }] }, 'paid'],
    ['has a wrong type', { content: [], structuredContent: { at: 5 } }, '{"at":5}'],
    ['has a wrong format', { content: [], structuredContent: { at: 'today' } }, '{"at":"today"}'],
  ])('is told that a call ran though its result %s', async (_name, result, shown) => {
    const { call, names } = await connect(era, (await beside({ tools: [{ name: 'pay', outputSchema }], result })).url);
    await names();
    const told = await call('odd__pay');
    expect(told).toMatchObject({ isError: true, _meta: { 'signalbox/error': { delivery: 'answered' } } });
    expect(said(told)).toContain(`${shown}\nThe call ran`);
    expect(said(told)).not.toContain('mcp__');
  });

  test('gets each timestamp that its own check takes, and no other', async () => {
    const outputSchema = { type: 'object', properties: { at: { type: 'string', format: 'date-time' } } };
    const { entry } = localServer((it) =>
      it.tool('at', (args) => ({ content: [], structuredContent: args }), { outputSchema }),
    );
    const { call, names } = await connect(era, `${(await mountOnce({ mcpServers: { s: entry } })).url}/mcp`);
    await names();
    const valid = words('2026-01-28T23:59:59.999Z 2024-02-29T00:00:00+05:30 2016-12-31t23:59:60z');
    const invalid = words('2026-02-29T00:00:00Z 2026-01-01T24:00:00Z 2026-01-01T00:00:00 2026-01-01T00:00:00+24:00');
    for (const at of valid) expect((await call('s__at', { at })).structuredContent).toEqual({ at });
    for (const at of invalid) expect(said(await call('s__at', { at })), at).toContain('The call ran');
  });

  test("does not check one tool's result against another's schema of the same $id", async () => {
    const tools = ['string', 'number'].map((type, index) => ({
      name: `t${index}`,
      outputSchema: { $id: 'https://example.com/result', type: 'object', properties: { at: { type } } },
    }));
    const result = { content: [], structuredContent: { at: 5 } };
    const { call, names } = await connect(era, (await beside({ tools, result })).url);
    await names();
    expect(await call('odd__t1')).toMatchObject(result);
  });

  test('gets prompts, contents and completions that it can take', async () => {
    const result = {
      description: null,
      messages: [
        { role: 'system', content: 'Be brief.' },
        { role: 'user', content: { type: 'video' } },
      ],
      contents: [{ blob: 'data:image/png;base64,-_8=', mimeType: null }, { text: 5 }],
      completion: { values: Array(101).fill('a'), total: 'many' },
      ttlMs: -1,
    };
    const { client } = await connect(era, (await beside({ prompts: [{ name: 'p' }], result })).url);
    const prompt = await client.getPrompt({ name: 'odd__p' });
    expect(prompt.messages).toEqual([{ role: 'user', content: { type: 'text', text: 'Be brief.' } }]);
    expect(prompt._meta['signalbox/warnings']).toEqual([expect.stringContaining('messages[1]')]);
    expect((await client.readResource({ uri: 'odd://x' })).contents).toEqual([{ uri: 'odd://x', blob: '+/8=' }]);
    const ref = { type: 'ref/prompt', name: 'odd__p' };
    const { completion } = await client.complete({ ref, argument: { name: 'a', value: '' } });
    expect(completion).toEqual({ values: Array(100).fill('a'), hasMore: true });
  });
});

test.each([
  ['2024-11-05', ['text', 'text']],
  ['2025-03-26', ['audio', 'text']],
  ['2025-06-18', ['audio', 'resource_link']],
])('a client of %s gets only the blocks that it knows', async (protocolVersion, types) => {
  const content = [
    { type: 'audio', data: 'AAAA', mimeType: 'audio/wav' },
    { type: 'resource_link', uri: 'odd://song', name: 'Song' },
  ];
  const { url } = await beside({ tools: [{ name: 'play' }], result: { content } });
  const post = (method, params, headers?) => send(url, { headers, body: { jsonrpc: '2.0', id: 1, method, params } });
  const session = (await post('initialize', { protocolVersion, capabilities: [] })).headers['mcp-session-id'];
  const { result } = await (await post('tools/call', { name: 'odd__play' }, { 'mcp-session-id': session })).done;
  expect(result.content.map(({ type }) => type)).toEqual(types);
  expect(JSON.stringify(result)).toContain('odd://song');
  expect(/Warning: .*content\[0\]/.test(said(result))).toBe(!types.includes('audio'));
});

test('a client may write an empty object as a list, and what is absent as null', async () => {
  const { url } = await beside({ tools: [{ name: 'go' }], result: { content: [] } });
  const client = await wireClient('legacy', url);
  expect((await client.request('tools/list', [])).result.tools).toHaveLength(1);
  expect(await client.call('odd__go', [], { _meta: [] })).toEqual({ content: [] });
  expect(await client.call('odd__go', null, { _meta: { progressToken: null } })).toEqual({ content: [] });
  const modern = await wireClient('modern', url, { capabilities: [] });
  expect((await modern.request('tools/list')).result.tools).toHaveLength(1);
});

test('an unknown version in the header is answered with those that are supported', async () => {
  const { url } = await beside({});
  const headers = { 'mcp-protocol-version': '2031-01-01' };
  const { status, done } = await send(url, { headers, body: { jsonrpc: '2.0', id: 1, method: 'tools/list' } });
  const supported = ['2026-07-28', '2025-11-25', '2025-06-18', '2025-03-26', '2024-11-05'];
  expect([status, (await done).error]).toMatchObject([
    400,
    { code: -32022, data: { supported, requested: '2031-01-01' } },
  ]);
});

test('a failure names the tool as the client does, and a rule as the config does', async () => {
  const mcpServers = { desk: desk('legacy'), gone: { command: 'no-such-program' } };
  const { url } = await mountOnce({ mcpServers, permissions: { default: 'ask', deny: ['mcp__desk__long'] } });
  const { call } = await connect('legacy', `${url}/mcp`);
  expect(said(await call('desk__echo'))).toMatch(/^(?!.*mcp__).*desk__echo/s);
  expect(said(await call('desk__long'))).toMatch(/^desk__long is denied by the deny rule "mcp__desk__long"/);
  expect(said(await call('desk__count'))).toMatch(/^desk__count needs approval .* add "mcp__desk__count" to/);
  expect(said(await (await connect('legacy', `${url}/mcp/desk`)).call('count'))).toMatch(/^count needs approval/);
});
