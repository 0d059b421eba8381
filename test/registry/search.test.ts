import { expect, test } from 'vitest';
import { recordEvents, start, untilState } from '../fixtures/harness.js';
import { listedServer } from '../fixtures/listed-server.js';

const tool = (name, description, properties = {}) => ({
  name,
  description,
  inputSchema: { type: 'object', properties },
});

const mcpServers = () => ({
  mail: listedServer([
    tool('send', 'Delivers a letter.', { recipient: { description: 'A postal address' } }),
    tool('send_later', 'Send, send, send: like send, but scheduled.'),
    tool('listUnreadMessages', null),
    tool('remove-draft', 'Discards it.', { kind: { enum: ['reply', 'forward'] }, odd: null }),
  ]),
  world: listedServer([
    tool('config'),
    tool('a1', '查询指定城市的天气预报'),
    tool('a2', '获取股票的最新价格'),
    tool('a3', '電車の時刻表を検索します'),
    tool('__proto__', 'Finds a GitHub constructor.'),
  ]),
});

async function open(options, config = {}) {
  const runtime = start({ mcpServers: mcpServers(), ...config }, options);
  await runtime.settled();
  return runtime;
}

const found = async (view, query, options) => (await view.search(query, options)).map((each) => each.definition.name);

test.each([
  ['an exact name', 'send', 'send'],
  ['a callable name', 'mcp__mail__send', 'send'],
  ['a server and a name', 'mail.send', 'send'],
  ['a name in a sentence', 'deliver a letter to a postal address with remove_draft', 'remove-draft'],
  ['parts of a name in camel case', 'unread message', 'listUnreadMessages'],
  ['another form of a word', 'delivering letters', 'send'],
  ['a synonym', 'delete', 'remove-draft'],
  ['the start of a word', 'sched', 'send_later'],
  ['a word that a tool abbreviates', 'configuration', 'config'],
  ['a typo', 'unraad', 'listUnreadMessages'],
  ["a parameter's description", 'postal', 'send'],
  ["a parameter's values", 'forward', 'remove-draft'],
  ['a word in mixed case', 'github', '__proto__'],
  ['a word that objects inherit', 'constructor', '__proto__'],
  ['Chinese', '明天北京的天气', 'a1'],
  ['Japanese', '電車の時刻', 'a3'],
])('%s finds its tool first', async (_, query, name) => {
  expect((await found(await open(), query))[0]).toBe(name);
});

test('a tool whose whole name is in the query comes before one that is for something more particular', async () => {
  const tools = [
    tool('print_page', 'Puts it on paper.'),
    tool('print_page_barcode', 'Prints a page. A page is printed.'),
  ];
  const others = ['one', 'two', 'three'].map((name) => tool(name, 'Not for a page, and does not print.'));
  const runtime = await open({}, { mcpServers: { s: listedServer([...tools, ...others]) } });
  expect((await found(runtime, 'print the page'))[0]).toBe('print_page');
});

test('the limit holds, and a query that matches nothing finds nothing', async () => {
  const runtime = await open();
  expect(await found(runtime, 'mail')).toHaveLength(4);
  expect(await found(runtime, 'mail', { limit: 2 })).toHaveLength(2);
  for (const query of ['', ' ', '???', 'xylophone', 'z'.repeat(1e6)]) expect(await found(runtime, query)).toEqual([]);
});

test('tools that are denied or outside a view are not found, even by name', async () => {
  const runtime = await open({}, { permissions: { deny: ['mcp__mail__send'] } });
  expect(await found(runtime, 'send')).toEqual(['send_later']);
  expect(await found(runtime.view({ allow: ['mcp__world__*'] }), 'send_later')).toEqual([]);
});

test('the index follows the servers, and only new tools are embedded', async () => {
  const embedded = [];
  const embed = async (texts) => texts.map((text) => [embedded.push(text) && 1, 0]);
  const { mail, world } = mcpServers();
  const runtime = await open({ embed }, { mcpServers: { mail, world } });
  await Promise.all([runtime.search('one'), runtime.search('two')]);
  expect(embedded).toHaveLength(9 + 2);
  await runtime.configure({ mcpServers: { world, post: listedServer([tool('stamp', 'Prices a letter.')]) } });
  await untilState(runtime, 'post', 'ready');
  const names = await found(runtime, 'letter');
  expect(names[0]).toBe('stamp');
  expect(names).not.toContain('send');
  expect(embedded.slice(11)).toEqual([expect.stringContaining('Prices a letter'), 'letter']);
});

test('embeddings find what shares no word with the query, and an exact name still comes first', async () => {
  const embed = async (texts) => texts.map((text) => (/天气|umbrella|^send$/.test(text) ? [3, 0] : [0, 1]));
  const runtime = await open({ embed });
  expect((await found(runtime, 'do I need an umbrella'))[0]).toBe('a1');
  expect((await found(runtime, 'send'))[0]).toBe('send');
});

test.each([
  ['throws', () => Promise.reject(new Error('no quota')), /no quota/],
  ['gives too few vectors', async () => [[1]], /1 vectors for 9 texts/],
  ['gives no numbers', async (texts) => texts.map(() => ['a']), /not all numbers/],
])('if embed %s, words still rank, with a warning', async (_, embed, reason) => {
  const runtime = await open({ embed });
  const warnings = recordEvents(runtime, 'warning');
  expect(await found(runtime, 'postal')).toEqual(['send']);
  expect(warnings).toMatchObject([{ message: expect.stringMatching(reason) }]);
});
