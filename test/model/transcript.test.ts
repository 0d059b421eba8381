import { appendFileSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runAgent } from 'mcp-signalbox';
import { expect, test } from 'vitest';
import { start, tempDir } from '../fixtures/harness.js';
import { listedServer, textResult } from '../fixtures/listed-server.js';
import { startProvider } from '../fixtures/provider-server.js';

const pay = (n) => ['mcp__bank__pay', { n }];

/** Each `run` has a runtime of its own, as a new process would. */
async function setUp(script, onPay = (_n) => {}) {
  const paid = [];
  const { requests, optionsFor } = await startProvider(script);
  const transcript = join(tempDir(), 'runs', 'run.jsonl');
  async function payOut({ n }) {
    paid.push(n);
    return textResult((await onPay(n)) ?? `paid ${n}`);
  }
  function run(options) {
    const runtime = start({ mcpServers: { bank: listedServer([{ name: 'pay', run: payOut }]) } });
    return runAgent(runtime.view({}), { ...optionsFor('anthropic'), task: 'Pay.', transcript, ...options });
  }
  return { paid, requests, transcript, run };
}

test('wherever a run is cut off, even within a line, no call that may have run is repeated', async () => {
  const script = [({ results }) => (results.length === 0 ? { calls: [pay(1), pay(2)] } : { text: 'Paid.' })];
  const { paid, requests, transcript, run } = await setUp(script);
  await run();
  const lines = readFileSync(transcript, 'utf8').split(/(?<=\n)/);
  for (const [count, next] of lines.entries()) {
    const kept = lines.slice(0, count).join('');
    const [started, ended] = [/"calling"/g, /"result"/g].map((type) => kept.match(type)?.length ?? 0);
    writeFileSync(transcript, kept + next.slice(0, 5 * count));
    paid.length = 0;
    expect(await run()).toMatchObject({ status: 'done', text: 'Paid.', turns: 2 });
    expect(paid).toEqual([1, 2].slice(started));
    expect(requests.at(-1).results.filter(({ text }) => text.includes('may have run'))).toHaveLength(started - ended);
    expect(readFileSync(transcript, 'utf8').trim().split('\n').map(JSON.parse).at(-1).type).toBe('reply');
  }
});

test('a finished run gives its result again without a request, from a file that only its owner reads', async () => {
  const { requests, transcript, run } = await setUp([{ text: 'Nothing to pay.' }]);
  const result = await run();
  if (process.platform !== 'win32') expect(statSync(transcript).mode & 0o777).toBe(0o600);
  writeFileSync(transcript, `\ufeff${readFileSync(transcript, 'utf8').trim().replaceAll('\n', '\r\n\r\n')}`);
  expect(await run()).toEqual(result);
  expect(requests).toHaveLength(1);
});

test('a resumed run has the tools that it had loaded, and can read its handles', async () => {
  const readOn = ({ results }) => ({ calls: [['read_result', JSON.parse(results[1].text.match(/\{.*\}/)[0])]] });
  const script = [{ calls: [['search_tools', { query: 'pay' }], pay(1)] }, readOn, { text: 'Paid.' }];
  const { requests, run } = await setUp(script, () => `${'x'.repeat(110_000)}the end`);
  expect((await run({ defer: true, maxTurns: 1 })).status).toBe('max-turns');
  expect((await run({ defer: true })).status).toBe('done');
  expect(requests[1].tools).toContain('mcp__bank__pay');
  expect(requests[2].results.at(-1).text).toMatch(/^x+the end$/);
});

test('an abort cancels the running call, and leaves the later ones to the resumed run', async () => {
  const stop = new AbortController();
  const hangOnFirst = (n) => (n === 1 ? new Promise(() => stop.abort()) : undefined);
  const { paid, requests, run } = await setUp([{ calls: [pay(1), pay(2)] }, { text: 'Paid.' }], hangOnFirst);
  expect((await run({ signal: stop.signal })).status).toBe('aborted');
  expect(paid).toEqual([1]);
  await run();
  expect(paid).toEqual([1, 2]);
  expect(requests[1].results.map(({ text }) => text)).toEqual([expect.stringContaining('may have run'), 'paid 2']);
});

test('a run stops when another takes over its transcript', async () => {
  const script = [{ calls: [pay(1), pay(2)] }, { text: 'Paid.' }];
  const { paid, run } = await setUp(script, async (n) => void (n === 1 && (await run())));
  await expect(run()).rejects.toThrow('Another run has taken over');
  expect(paid).toEqual([1, 2]);
  expect((await run()).status).toBe('done');
});

test('a file that is not this run is refused and left as it is', async () => {
  const { transcript, run } = await setUp([{ calls: [pay(1)] }]);
  await run({ maxTurns: 1 });
  await expect(run({ task: 'Refund.' })).rejects.toThrow('of another task');
  await expect(run({ provider: 'openai' })).rejects.toThrow('with the provider anthropic');
  appendFileSync(transcript, '{"version":2,"type":"unheard-of"}\n');
  await expect(run()).rejects.toThrow('a later release wrote it');
  for (const text of ['My notes', '{"version":1}\n', 'null\n', '{"version":1}\r{"version":1}\r']) {
    writeFileSync(transcript, text);
    await expect(run()).rejects.toThrow('line 1 is not a step');
    expect(readFileSync(transcript, 'utf8')).toBe(text);
  }
});
