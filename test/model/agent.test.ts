import { EventEmitter, once } from 'node:events';
import { join } from 'node:path';
import { setImmediate } from 'node:timers/promises';
import { inspect } from 'node:util';
import { runAgent } from 'mcp-signalbox';
import { describe, expect, test } from 'vitest';
import { referenceServer, start, tempDir, untilState } from '../fixtures/harness.js';
import { listedServer, textResult } from '../fixtures/listed-server.js';
import { startProvider } from '../fixtures/provider-server.js';

const soon = { 'retry-after-ms': '1' };
const withTools = (tools, settings) => start({ mcpServers: { s: listedServer(tools, settings) } });

async function run(runtime, script, { provider = 'anthropic', limits, ...options } = {}) {
  const { requests, optionsFor } = await startProvider(script, limits);
  const events = [];
  const onEvent = (event) => events.push(event);
  const result = await runAgent(runtime, { task: 'Do it.', ...optionsFor(provider), onEvent, ...options });
  return { result, requests, events, last: requests.at(-1) };
}

test('on the reference servers it searches, loads a tool, calls it, survives a crash in mid-call and finishes', async () => {
  const memory = { ...referenceServer('memory'), env: { MEMORY_FILE_PATH: join(tempDir(), 'memory.jsonl') } };
  const mcpServers = {
    everything: referenceServer('everything'),
    files: referenceServer('filesystem', tempDir()),
    memory,
  };
  const [sum, slow] = ['mcp__everything__get-sum', 'mcp__everything__trigger-long-running-operation'];
  const calls = new EventEmitter();
  const slowIsSent = once(calls, slow).then(() => setImmediate());
  const before = [{ run: ({ tool }) => (tool.name === sum ? slowIsSent : void calls.emit(tool.name)) }];
  const runtime = start({ mcpServers }, { hooks: { before } });
  const crash = () => process.kill(runtime.snapshot().servers.everything.pid, 'SIGKILL');
  // Both calls only read, so they start together, and the hook has the slow one running when the quick one ends.
  const onEvent = (event) => event.type === 'result' && event.text.includes('is 3') && crash();
  const { result, requests, last } = await run(
    runtime,
    [
      { calls: [['search_tools', { query: 'add two numbers' }]] },
      {
        calls: [
          [slow, { duration: 50 }],
          [sum, { a: 1, b: 2 }],
        ],
      },
      { calls: [[sum, { a: 20, b: 22 }]] },
      ({ results }) => ({ text: results.at(-1).text }),
    ],
    { defer: true, onEvent },
  );
  expect(requests[0].tools.filter((name) => name.startsWith('mcp__'))).toEqual([]);
  expect(requests[1].tools).toContain(sum);
  expect(last.results[1]).toMatchObject({ isError: true, text: expect.stringContaining('may have run') });
  expect(result).toMatchObject({ status: 'done', turns: 4, text: expect.stringMatching(/is 42.*\n\[Warning: /) });
});

describe.each(['anthropic', 'openai', 'openai-responses'])('%s', (provider) => {
  test('calls are answered until the model stops, and it is told of a missing server', async () => {
    const runtime = start({
      mcpServers: { s: listedServer([{ name: 'echo' }]), gone: { command: 'no-such-command' } },
    });
    const script = [{ calls: [['mcp__s__echo', { n: 1 }], ['nothing']] }, { text: 'Done.' }];
    const options = { provider, system: 'Be brief.', request: { temperature: 0 } };
    const { result, requests, last, events } = await run(runtime, script, options);
    const inputTokens = requests[0].tokens + last.tokens;
    expect(result).toEqual({ status: 'done', text: 'Done.', turns: 2, usage: { inputTokens, outputTokens: 10 } });
    expect(last.results).toMatchObject([{ text: '{"n":1}', isError: false }, { isError: true }]);
    expect(last.said.join('\n')).toMatch(/^Do it\.\n.*unavailable.*- gone: .*no-such-command/s);
    expect(JSON.stringify(last.body)).toMatch(/^(?=.*Be brief)(?=.*"temperature":0)/);
    expect(events.map(({ type }) => type).join(' ')).toBe('notice reply call result call result reply');
  });

  test('it rides out 429, 5xx and a broken connection', async () => {
    const faults = [{ hangUp: true }, ...[429, 500, 503, 529].map((status) => ({ status, headers: soon }))];
    const { result, events } = await run(withTools([]), [...faults, { text: 'At last.' }], { provider });
    expect(result.text).toBe('At last.');
    expect(events.slice(1, 5)).toMatchObject([2, 3, 4, 5].map((attempt) => ({ type: 'retry', attempt, delayMs: 1 })));
  });

  test('calls of a reply that was cut off do not run', async () => {
    const script = [
      { calls: [['mcp__s__echo']], cut: true },
      { text: 'Half a', cut: true },
    ];
    const { result, last } = await run(withTools([{ name: 'echo' }]), script, { provider });
    expect(last.results[0].text).toContain('did not run');
    expect(result).toMatchObject({ status: 'truncated', text: 'Half a' });
  });

  test.each([
    ['is told the limit', { contextTokens: 9000 }],
    ['learns of the limit from a refusal', {}],
  ])('when it %s, old results give way to handles that read them again', async (_, options) => {
    const runtime = withTools([{ name: 'page', run: ({ n }) => textResult(`${'word '.repeat(1000)}end of ${n}`) }]);
    const readFirst = ({ results }) => ({ calls: [['read_result', JSON.parse(results[0].text.match(/\{.*\}/)[0])]] });
    const pages = Array.from({ length: 9 }, (_, n) => ({ calls: [['mcp__s__page', { n }]] }));
    const script = [...pages, readFirst, { text: 'Read.' }];
    const { requests, last } = await run(runtime, script, { provider, limits: { contextTokens: 9000 }, ...options });
    expect(requests.slice(1, 10).map(({ results }) => results.at(-1).text.at(-1))).toEqual([...'012345678']);
    expect(last.results[0].text).toContain('removed to save room');
    expect(last.results.at(-1).text).toMatch(/^word .*end of 0$/);
    if (options.contextTokens) expect(Math.max(...requests.map(({ tokens }) => tokens))).toBeLessThan(7500);
  });
});

test.each([
  [true, 'start 1, start 2, end 1, end 2, start 3, end 3, start 4, end 4, start 5, end 5'],
  [false, 'start 1, end 1, start 2, end 2, start 3, end 3, start 4, end 4, start 5, end 5'],
])('with trustAnnotations: %s, the calls of a turn run as: %s', async (trustAnnotations, order) => {
  const steps = [];
  const starts = new EventEmitter();
  const secondStart = once(starts, '2');
  async function work({ n }) {
    steps.push(`start ${n}`);
    starts.emit(`${n}`);
    if (trustAnnotations) await secondStart;
    await setImmediate();
    steps.push(`end ${n}`);
    return textResult(`${n}`);
  }
  const tools = [
    { name: 'read', annotations: { readOnlyHint: true }, run: work },
    { name: 'write', run: work },
  ];
  const calls = ['read', 'read', 'write', 'write', 'read'].map((name, index) => [`mcp__s__${name}`, { n: index + 1 }]);
  const { last } = await run(withTools(tools, { trustAnnotations }), [{ calls }, { text: 'Done.' }]);
  expect(steps.join(', ')).toBe(order);
  expect(last.results.map(({ text }) => text)).toEqual([...'12345']);
});

test('it gains and loses tools between turns, and is told once when a server goes and comes back', async () => {
  const runtime = start({ mcpServers: { memory: { ...referenceServer('memory'), restart: 'never' } } });
  const again = { calls: [['read_result', { handle: 'none' }]] };
  const after = (change, state) => async () => {
    change();
    await untilState(runtime, 'memory', state);
    return again;
  };
  const { requests, last } = await run(runtime, [
    after(() => process.kill(runtime.snapshot().servers.memory.pid, 'SIGKILL'), 'failed'),
    again,
    after(() => runtime.reconnect('memory'), 'ready'),
    { text: 'Done.' },
  ]);
  expect(requests.map(({ tools }) => tools.includes('mcp__memory__read_graph'))).toEqual([true, false, false, true]);
  expect(last.said).toEqual([
    'Do it.',
    expect.stringContaining('- memory: '),
    expect.stringContaining('again: memory'),
  ]);
});

test("a local server's call without an id is still paired with its result", async () => {
  const message = { role: 'assistant', tool_calls: [{ function: { name: 'mcp__s__echo', arguments: '{"n":1}' } }] };
  const script = [{ status: 200, body: { choices: [{ message }] } }, { text: 'Done.' }];
  const { last } = await run(withTools([{ name: 'echo' }]), script, { provider: 'openai' });
  expect(last.results).toMatchObject([{ id: expect.any(String), text: '{"n":1}' }]);
});

test("a local server's call without arguments leaves a transcript that resumes", async () => {
  const message = { role: 'assistant', tool_calls: [{ id: 'a', function: { name: 'mcp__s__echo' } }] };
  const options = { provider: 'openai', transcript: join(tempDir(), 'run.jsonl'), maxTurns: 1 };
  const runtime = withTools([{ name: 'echo' }]);
  await run(runtime, [{ status: 200, body: { choices: [{ message }] } }], options);
  expect((await run(runtime, [{ text: 'Done.' }], options)).last.results).toMatchObject([{ id: 'a', text: '{}' }]);
});

test('thinking is sent back until the provider finds it stale', async () => {
  const stale = { status: 400, message: 'messages.1.content.0: Invalid `signature` in `thinking` block.' };
  const think = (thinking) => ({ thinking, calls: [['mcp__s__echo']] });
  const { requests } = await run(withTools([{ name: 'echo' }]), [think('T1'), stale, think('T2'), { text: 'Done.' }]);
  expect(requests.map(({ body }) => JSON.stringify(body).match(/T\d/g))).toEqual([null, ['T1'], null, ['T2']]);
});

test.each([
  [
    'a refused key, which is not repeated',
    { status: 401, message: 'Bad key sk-very-secret' },
    /401 Bad key \[redacted\]\nCheck the option apiKey/,
  ],
  ['an empty account', { status: 429, code: 'insufficient_quota', message: 'Pay.' }, /429 Pay/],
  ['a wait beyond retryMs', { status: 429, message: 'Wait.', headers: { 'retry-after': '3600' } }, /429 Wait/],
  ['a context that nothing can make room in', { status: 413, message: 'Too big.' }, /413 Too big/],
  ['an error under the status 200', { status: 200, code: 402, message: 'No credit.' }, /402 No credit/],
  ['a server that is not the API', { status: 200, body: {} }, /Check the base URL/],
])('it fails at once on %s', async (_, step, message) => {
  const options = { provider: 'openai', apiKey: 'sk-very-secret' };
  await expect(run(withTools([]), [step, { text: 'Too late.' }], options)).rejects.toThrow(message);
});

test('it stops at the turn limit, on abort during a wait, and when the runtime closes', async () => {
  const runtime = withTools([{ name: 'echo' }]);
  const forEver = { calls: [['mcp__s__echo']] };
  expect((await run(runtime, [forEver], { maxTurns: 3 })).result).toMatchObject({ status: 'max-turns', turns: 3 });

  const stop = new AbortController();
  const busy = [{ status: 529, headers: { 'retry-after': '600' } }];
  expect((await run(runtime, busy, { signal: stop.signal, onEvent: () => stop.abort() })).result.status).toBe(
    'aborted',
  );

  const { result } = await run(runtime, [() => runtime.close().then(() => forEver)]);
  expect(result.status).toBe('aborted');
});

test('a runtime that closes ends a wait for the provider, and one that is closed starts no request', async () => {
  const runtime = withTools([]);
  const busy = [{ status: 529, headers: { 'retry-after': '600' } }];
  expect((await run(runtime.view({}), busy, { onEvent: () => void runtime.close() })).result.status).toBe('aborted');
  expect(await run(runtime, [{ text: 'I have no tools.' }])).toMatchObject({
    result: { status: 'aborted' },
    requests: [],
  });
});

test('a failure holds neither the key nor a password of the base URL, not even in its cause', async () => {
  const { optionsFor } = await startProvider([{ status: 401, message: 'Bad key very-secret' }]);
  const { baseURL } = optionsFor('openai');
  for (const secret of [{ apiKey: 'very-secret' }, { baseURL: baseURL.replace('//', '//me:very-secret@') }]) {
    const options = { task: 'Do it.', ...optionsFor('openai'), retryMs: 0, ...secret };
    const shown = inspect(await runAgent(withTools([]), options).catch((error) => error), { depth: null });
    expect(shown).toContain('[redacted]');
    expect(shown).not.toContain('very-secret');
  }
});

test.each([[{ task: ' ' }], [{ maxTurns: 0 }], [{ baseURL: 'localhost:1' }], [{ provider: 'gemini' }]])(
  'the option %o is refused by name',
  async (options) => {
    await expect(run(withTools([]), [], options)).rejects.toThrow(`option ${Object.keys(options)} is unusable`);
  },
);
