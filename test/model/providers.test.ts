import { readFileSync, writeFileSync } from 'node:fs';
import { request as forward } from 'node:http';
import { join } from 'node:path';
import { runAgent } from 'mcp-signalbox';
import { describe, expect, test, vi } from 'vitest';
import { launchCli, runCli, start, tempDir } from '../fixtures/harness.js';
import { listedServer, textResult } from '../fixtures/listed-server.js';
import { startProvider } from '../fixtures/provider-server.js';
import { listen, sendJson } from '../fixtures/remote/listen.js';
import { gate } from '../fixtures/servers.js';
import { launchWithClock } from '../fixtures/slow-replies.js';

const APIS = ['anthropic', 'openai', 'openai-responses'];
const soon = { 'retry-after-ms': '1' };
const pay = { calls: [['mcp__s__pay']] };

async function setUp(provider, script) {
  const { optionsFor, ...site } = await startProvider(script);
  const payOut = vi.fn(() => textResult('paid'));
  const runtime = start({ mcpServers: { s: listedServer([{ name: 'pay', run: payOut }]) } });
  const transcript = join(tempDir(), 'run.jsonl');
  const run = (options) => runAgent(runtime, { task: 'Pay.', ...optionsFor(provider), transcript, ...options });
  return { ...site, payOut, run };
}

function agentArgs(flags, mcpServers = {}) {
  const file = join(tempDir(), 'config.json');
  writeFileSync(file, JSON.stringify({ mcpServers }));
  return ['agent', 'Pay.', '--model', 'gpt-5.6-sol', '--config', file, ...flags];
}

describe('the API that the command picks', () => {
  // Each run is ended after its transcript is begun, while it waits for the required server.
  test.each([
    ['no base URL', () => ({}), 'openai-responses'],
    ['OPENAI_BASE_URL', (origin) => ({ OPENAI_BASE_URL: origin }), 'openai'],
  ])('with %s', async (_, envOf, provider) => {
    const { origin, requests } = await listen((_request, response) => response.destroy());
    const transcript = join(tempDir(), 'run.jsonl');
    const args = agentArgs(['--transcript', transcript], { s: { command: 'no-such-command', required: true } });
    launchCli(args, { env: { OPENAI_API_KEY: 'none', HTTPS_PROXY: origin, ...envOf(origin) } });
    const firstStep = () => JSON.parse(readFileSync(transcript, 'utf8'));
    await expect.poll(firstStep, { timeout: 30_000 }).toMatchObject({ type: 'start', provider });
    expect(requests).toEqual([]);
  });

  test('a transcript goes on with the API that it was begun on', async () => {
    const { origin, requests } = await startProvider([pay, { text: 'Paid.' }]);
    const args = agentArgs(['--transcript', join(tempDir(), 'run.jsonl'), '--base-url', `${origin}/v1`]);
    expect((await runCli([...args, '--provider', 'openai-responses', '--max-turns', '1'])).code).toBe(1);
    expect(await runCli(args)).toMatchObject({ code: 0, stdout: 'Paid.\n' });
    expect(requests[1].body).toHaveProperty('input');
  });

  test('when Chat Completions refuses tools, the error names the setting', async () => {
    const message = 'Function tools are not supported for this model in /v1/chat/completions. Use /v1/responses.';
    const { run } = await setUp('openai', [{ status: 400, message }]);
    await expect(run()).rejects.toThrow('(--provider) to openai-responses');
  });
});

describe.each(APIS)('%s', (provider) => {
  test('a reply that takes ten minutes arrives, and is asked for once', async () => {
    const [asked, reply] = [gate(), gate()];
    const { optionsFor, requests } = await startProvider([() => asked.open() ?? reply]);
    const flags = ['--provider', provider, '--base-url', optionsFor(provider).baseURL];
    const { ended, passTenMinutes } = await launchWithClock(agentArgs(flags));
    await asked;
    await passTenMinutes();
    reply.open({ text: 'At last.' });
    expect(await ended).toMatchObject({ code: 0, stdout: 'At last.\n' });
    expect(requests).toHaveLength(1);
  });

  test('a reply that stalls after its headers ends at replyTimeoutMs, which the error names', async () => {
    const { origin } = await listen((_, response) =>
      response.writeHead(200, { 'content-type': 'application/json' }).write('{'),
    );
    const { run } = await setUp(provider, []);
    // A timer of the SDK's that ended in the same millisecond would win only now and then.
    for (let replyTimeoutMs = 30; replyTimeoutMs < 60; replyTimeoutMs += 2) {
      const options = { baseURL: origin, replyTimeoutMs, retryMs: 0, transcript: undefined };
      await expect(run(options)).rejects.toThrow('option replyTimeoutMs');
    }
  });

  test('requests take HTTP_PROXY, unless NO_PROXY names the host', async () => {
    const { run, origin } = await setUp(provider, [{ text: 'Paid.' }]);
    const proxy = await listen((request, response) => {
      const { method, headers, url } = request;
      const relay = (answer) => answer.pipe(response.writeHead(answer.statusCode, answer.headers));
      request.pipe(forward(origin + new URL(url).pathname, { method, headers }, relay));
    });
    vi.stubEnv('HTTP_PROXY', proxy.origin);
    expect((await run({ transcript: undefined })).text).toBe('Paid.');
    vi.stubEnv('NO_PROXY', '127.0.0.1');
    expect((await run({ transcript: undefined })).text).toBe('Paid.');
    expect(proxy.requests).toMatchObject([{ url: expect.stringContaining(origin) }]);
  });

  test.each(['unheard_of', 'constructor'])('a reply that ends as %s fails the run, which can go on', async (reason) => {
    const { run, payOut } = await setUp(provider, [{ ...pay, reason }, { text: 'Paid.' }]);
    await expect(run()).rejects.toThrow(`unknown reason "${reason}"`);
    expect(await run()).toMatchObject({ status: 'done', turns: 1 });
    expect(payOut).not.toHaveBeenCalled();
  });

  test('x-should-retry overrules the status', async () => {
    const told = (status, value) => ({ status, message: 'No.', headers: { 'x-should-retry': value, ...soon } });
    const { run, requests } = await setUp(provider, [told(400, 'true'), told(503, 'false'), { text: 'Too late.' }]);
    await expect(run()).rejects.toThrow('503 No.');
    expect(requests).toHaveLength(2);
  });
});

test('HTTPS_PROXY is asked for a tunnel', async () => {
  const [target, proxy] = [await listen(() => {}), await listen(() => {})];
  const tunnels = [];
  proxy.server.on('connect', ({ url }, socket) => {
    tunnels.push(url);
    socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
  });
  vi.stubEnv('HTTPS_PROXY', proxy.origin);
  const { host } = new URL(target.origin);
  const { run } = await setUp('anthropic', []);
  await expect(run({ baseURL: `https://${host}`, retryMs: 0 })).rejects.toThrow('403');
  expect(tunnels).toEqual([host]);
});

test.each([
  ['anthropic', 'schema_enforcement_failed'],
  ['openai', 'error'],
  ['openai-responses', 'cancelled'],
])('%s: a reply that ends as %s is dropped with its calls, and asked for three times', async (provider, reason) => {
  const { run, requests, payOut } = await setUp(provider, [{ ...pay, text: 'Half', reason }]);
  await expect(run()).rejects.toThrow(`ended as ${reason}`);
  expect(requests.map(({ body }) => body)).toEqual(Array(3).fill(requests[0].body));
  expect(payOut).not.toHaveBeenCalled();
});

test('a paused reply is sent back as it is, also by a resumed run', async () => {
  const { run, requests } = await setUp('anthropic', [
    { text: 'Searching.', reason: 'pause_turn' },
    { text: 'Found.' },
  ]);
  expect((await run({ maxTurns: 1 })).status).toBe('max-turns');
  expect(await run()).toMatchObject({ status: 'done', text: 'Found.' });
  expect(requests[1].body.messages.at(-1)).toEqual({
    role: 'assistant',
    content: [{ type: 'text', text: 'Searching.' }],
  });
});

describe('a queued response', () => {
  const stateOf = (status, output = []) => ({ id: 'resp_1', object: 'response', status, output });

  async function serveQueued(onPoll) {
    const { origin, requests } = await listen(({ method }, response) =>
      sendJson(response, ...(method === 'GET' ? onPoll() : [200, stateOf('queued')])),
    );
    const { run } = await setUp('openai-responses', []);
    const asked = () => requests.map(({ method, url }) => `${method} ${url}`);
    return { asked, run: (options) => run({ baseURL: origin, request: { background: true }, ...options }) };
  }

  test('is polled to its end, through a failed poll', async () => {
    const output = [{ type: 'message', content: [{ type: 'output_text', text: 'Paid.' }] }];
    const polls = [
      [503, {}],
      [200, stateOf('in_progress')],
      [200, stateOf('completed', output)],
    ];
    const { run, asked } = await serveQueued(() => polls.shift());
    expect(await run()).toMatchObject({ status: 'done', text: 'Paid.' });
    expect(asked()).toEqual(['POST /responses', ...Array(3).fill('GET /responses/resp_1')]);
  });

  test('is cancelled with the run', async () => {
    const stop = new AbortController();
    const { run, asked } = await serveQueued(() => stop.abort() ?? [200, stateOf('in_progress')]);
    expect((await run({ signal: stop.signal })).status).toBe('aborted');
    expect(asked().at(-1)).toBe('POST /responses/resp_1/cancel');
  });
});

test('content that is a list gives its text, without the thinking', async () => {
  const content = [
    { type: 'thinking', thinking: [{ type: 'text', text: 'Hm.' }] },
    { type: 'text', text: 'Paid.' },
  ];
  const choices = [{ message: { role: 'assistant', content }, finish_reason: 'stop' }];
  const { run } = await setUp('openai', [{ status: 200, body: { choices } }]);
  expect(await run()).toMatchObject({ status: 'done', text: 'Paid.' });
});

test.each([
  ['anthropic', { type: 'web_search_20250305', name: 'web_search' }],
  ['openai', { type: 'function', function: { name: 'mine', parameters: { type: 'object', properties: {} } } }],
  ['openai-responses', { type: 'web_search' }],
])('%s: request.tools go before ours, and count towards the limit', async (provider, tool) => {
  const { optionsFor, requests } = await startProvider([{ text: 'Done.' }]);
  const tools = Array.from({ length: 127 }, (_, n) => ({ name: `t${n}` }));
  const runtime = start({ mcpServers: { s: listedServer(tools) } });
  await runAgent(runtime, { task: 'Look.', ...optionsFor(provider), request: { tools: [tool] } });
  expect(requests[0].body.tools[0]).toEqual(tool);
  expect(requests[0].tools).toContain(provider === 'anthropic' ? 'mcp__s__t1' : 'search_tools');
});

test('a call that only the host could answer is no success', async () => {
  const body = { object: 'response', status: 'completed', output: [{ type: 'computer_call', call_id: 'c' }] };
  const { run } = await setUp('openai-responses', [{ status: 200, body }]);
  await expect(run()).rejects.toThrow('computer_call');
});
