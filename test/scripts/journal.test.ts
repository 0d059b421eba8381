import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { listRuns, loadConfig, retryRun, runScript } from 'mcp-signalbox';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { fixture, runCli, start, tempDir } from '../fixtures/harness.js';
import { gate, httpServer, localServer } from '../fixtures/servers.js';
import { fates, openShop } from './shop.js';

const id = 'job';
const QUEUE = { permissions: { unanswered: 'queue', allow: ['mcp__shop__put'] } };
const READS = { annotations: { readOnlyHint: true } };
const DAY_MS = 24 * 3_600_000;

/** `charge` loses its connection until `isBack` is set, so it may have run. */
function flakyShop(config, options) {
  const till = { charges: 0, crashesAt: 1, isBack: false };
  const setUp = (server) =>
    server.tool('charge', () => {
      till.charges++;
      if (till.isBack) return server.text('charged');
      if (till.charges === till.crashesAt) server.disconnect();
      return server.never();
    });
  return { ...openShop(config, { setUp, ...options }), till };
}

function travel(ms) {
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + ms, shouldAdvanceTime: true });
  onTestFinished(() => vi.useRealTimers());
}

test("nothing follows from a write's result until the ledger has stored it", async () => {
  const { run, runtime } = openShop();
  const order = [];
  runtime.events$.subscribe(({ type }) => type === 'call' && order.push('stored'));
  const code = 'for (let row = 0; row < 20; row++) { await tools.shop.put({ row }); console.log("next") }';
  await run(code, { id, onLog: (line) => order.push(line) });
  expect(order).toEqual(Array(20).fill(['stored', 'next']).flat());
});

test.each([
  ['its server goes away', ({ server }) => server.disconnect(), 'waiting'],
  ['its runtime closes', ({ runtime }) => runtime.close({ drainMs: 0 }), 'aborted'],
])('a read that was asked for before its server had listed it is made again if %s', async (_, cutOff, status) => {
  const [asked, received] = [gate(), gate()];
  const code = 'const found = tools.shop.find({}); console.log("asked"); return found';
  function setUp(server) {
    server.tool('find', () => received.open() ?? server.never(), READS);
    server.handlers['tools/list'] = () => asked.then(() => ({ tools: server.tools }));
  }
  const first = openShop({}, { setUp });
  const running = first.run(code, { id, onLog: () => setImmediate(asked.open) });
  await received;
  await cutOff(first);
  expect((await running).status).toBe(status);
  const answer = (server) => server.tool('find', () => server.text('found'), READS);
  const second = openShop({}, { stateDir: first.stateDir, setUp: answer });
  expect(await second.run(code, { id })).toMatchObject({ status: 'done', value: 'found' });
});

test("a run replays while its server's queue is full", async () => {
  const { run, runtime, server } = openShop({ defaults: { maxConcurrent: 1, maxQueued: 0 } });
  const code = 'return tools.shop.put({ row: 1 })';
  const { value } = await run(code, { id });
  void runtime.call('mcp__shop__hang');
  await server.saw('tools/call', 2);
  expect((await runtime.call('mcp__shop__get')).error.code).toBe('overloaded');
  expect(await run(code, { id })).toMatchObject({ status: 'done', value });
});

describe('an unresolved call', () => {
  const code = 'await tools.shop.put({ row: 1 }); await tools.shop.put({ row: await tools.shop.charge({ cents: 5 }) })';

  test('makes the run wait, and the run goes on with what it is told', async () => {
    const { run, runtime, written, till } = flakyShop();
    const first = await run(code, { id });
    const [call] = await runtime.unresolved();
    const waitsFor = [{ for: 'resolution', number: 2, name: 'mcp__shop__charge', callId: call.id }];
    expect(call).toMatchObject({ run: id, args: { cents: 5 } });
    expect(first).toMatchObject({ status: 'waiting', waitsFor, error: { delivery: 'unknown', callId: call.id } });
    expect(await run(code, { id })).toMatchObject({ status: 'waiting', waitsFor });
    expect(await listRuns(runtime)).toMatchObject([
      { status: 'waiting', waitsFor, calls: [{ numbers: '1' }, { delivery: 'unknown', numbers: '2' }] },
    ]);
    await runtime.resolve(call.id, { ran: true, result: 'receipt' });
    expect((await listRuns(runtime))[0].calls).toMatchObject([{ ok: true }, { ok: true }]);
    expect([fates(await run(code, { id })), written, till.charges]).toEqual([['ok', 'ok', 'ok'], [1, 'receipt'], 1]);
  });

  test('is sent afresh if it did not run, and `wait` sleeps until then', async () => {
    const { run, runtime, written, till } = flakyShop();
    const running = run(code, { id, wait: true });
    await expect.poll(async () => (await listRuns(runtime))[0]?.status, { timeout: 20_000 }).toBe('waiting');
    till.isBack = true;
    await runtime.resolve((await runtime.unresolved())[0].id, { ran: false });
    expect([(await running).status, written, till.charges]).toEqual(['done', [1, 'charged'], 2]);
  });

  test("with its server's own key, is sent again while `wait` sleeps, with nobody to resolve it", async () => {
    const keys = [];
    let hasWaited = false;
    const shop = localServer((server) =>
      server.tool('charge', ({ token }) => keys.push(token) && (hasWaited ? server.text('charged') : server.never())),
    );
    const tools = { charge: { keyArgument: 'token', timeoutMs: 100 } };
    const runtime = start({ mcpServers: { shop: { ...shop.entry, tools } } }, { stateDir: tempDir() });
    await runtime.settled();
    const onWait = ([wait]) => {
      hasWaited ||= wait.for === 'resolution';
    };
    const result = await runScript(runtime, { code: 'return tools.shop.charge({})', id, wait: true, onWait });
    expect([result.value, new Set(keys).size, await runtime.unresolved()]).toEqual(['charged', 1, []]);
  });

  test('also makes it wait when the script comes to it only after other calls', async () => {
    const { run, runtime, written, till } = flakyShop();
    till.crashesAt = 2;
    const late = `const charges = [tools.shop.charge(), tools.shop.charge()];
      await sleep(200); await tools.shop.put({ row: 1 });
      await tools.shop.put({ row: [await charges[0], await charges[1]] })`;
    expect((await run(late, { id })).status).toBe('waiting');
    for (const call of await runtime.unresolved()) await runtime.resolve(call.id, { ran: true, result: 'yes' });
    expect([(await run(late, { id })).status, written]).toEqual(['done', [1, ['yes', 'yes']]]);
  });

  test('that the script has acted on is replayed as a throw, whatever is learnt later', async () => {
    const { run, runtime, written } = flakyShop();
    const caught =
      "try { await tools.shop.charge() } catch (error) { await tools.shop.put({ row: 'check' }); throw error }";
    expect((await run(caught, { id })).status).toBe('failed');
    await runtime.resolve((await runtime.unresolved())[0].id, { ran: true });
    const again = await run(caught, { id });
    expect([again.status, again.error.delivery, fates(again), written]).toEqual([
      'failed',
      'unknown',
      ['ok', 'ok'],
      ['check'],
    ]);
    await expect(retryRun(runtime, id)).rejects.toThrow(/did not end on a call that can be made again/);
  });

  test('keeps its run past any time, while a run that is done expires', async () => {
    const first = flakyShop();
    await first.run(code, { id });
    await first.run('return 1', { id: 'done' });
    await first.runtime.close();
    travel(400 * DAY_MS);
    const { run, runtime, written } = flakyShop({}, { stateDir: first.stateDir });
    expect(await listRuns(runtime)).toMatchObject([{ id, status: 'waiting' }]);
    expect([(await run(code, { id })).status, written]).toEqual(['waiting', []]);
  });
});

test('a run that goes on after a row of writes sees the times that it first saw, and repeats none', async () => {
  const code = `const times = [];
    for (let row = 0; row < 6; row++) await tools.shop.put({ row: row % 3 === 2 ? times[row] = Date.now() : row });
    await tools.shop.hold(); return times.filter(Boolean)`;
  const first = openShop({}, { setUp: (server) => server.tool('hold', server.never, READS) });
  await first.runtime.settled();
  void first.run(code, { id });
  await first.server.saw('tools/call', 7);
  // The state as a crash would leave it.
  const stateDir = tempDir();
  for (const kind of ['run', 'run-step', 'key'])
    cpSync(join(first.stateDir, kind), join(stateDir, kind), { recursive: true });
  const later = openShop({}, { stateDir, setUp: (server) => server.tool('hold', () => server.text(''), READS) });
  expect([(await later.run(code, { id })).value, later.written]).toEqual([[first.written[2], first.written[5]], []]);
});

test('a run that has expired is cleared out with its steps and keys', async () => {
  const first = openShop();
  await first.run('await tools.shop.put({ row: 1 }); await tools.shop.put({ row: 2 })', { id });
  await first.runtime.close();
  const holders = () =>
    ['run', 'run-step', 'key'].filter((kind) =>
      readdirSync(join(first.stateDir, kind), { recursive: true })
        .filter((file) => file.endsWith('.json'))
        .some((file) => readFileSync(join(first.stateDir, kind, file), 'utf8').includes('shop__put')),
    );
  expect(holders()).toEqual(['run', 'run-step', 'key']);
  travel(8 * DAY_MS);
  const later = openShop({}, { stateDir: first.stateDir });
  await later.run('return 1', { id: 'next' });
  await later.runtime.close();
  expect(holders()).toEqual([]);
});

test('`retryRun` makes anew the one call that failed with an answer', async () => {
  let tries = 0;
  const setUp = (server) => server.tool('ship', () => ({ ...server.text(`try ${++tries}`), isError: tries < 3 }));
  const { run, runtime, written } = openShop({}, { setUp });
  const code = 'await tools.shop.put({ row: input }); await tools.shop.put({ row: await tools.shop.ship() })';
  for (const _ of [1, 2]) expect((await run(code, { id, input: 'in' })).error.message).toMatch(/try 1/);
  expect((await retryRun(runtime, id)).error.message).toMatch(/try 2/);
  expect([fates(await retryRun(runtime, id)), written]).toEqual([
    ['ok', 'ok', 'ok'],
    ['in', 'try 3'],
  ]);
  await expect(retryRun(runtime, id)).rejects.toThrow(/is done/);
  await expect(retryRun(runtime.as('ana'), id)).rejects.toThrow(/no run/);
});

test('`retryRun` does not send again a write whose result a hook has blocked', async () => {
  const hooks = { after: [() => ({ block: 'it is private' })] };
  const { run, runtime, written } = openShop({}, { hooks });
  expect((await run('await tools.shop.put({ row: 1 })', { id })).error.code).toBe('result-blocked');
  expect([(await retryRun(runtime, id)).error.code, written]).toEqual(['result-blocked', [1]]);
});

test('a call that waits for approval is not listed as one that may have run', async () => {
  const [asked, answer] = [gate(), gate()];
  const approve = () => asked.open() ?? answer;
  const { run, runtime } = openShop({ permissions: {} }, { approve });
  const running = run('await tools.shop.put({ row: 1 })', { id });
  await asked;
  const [{ status, calls }] = await listRuns(runtime);
  expect([status, calls.filter(({ delivery }) => delivery !== 'not-sent')]).toEqual(['running', []]);
  answer.open(true);
  expect((await running).status).toBe('done');
});

test('`wait` sleeps until an approval is answered, and a signal or closing ends the sleep', async () => {
  const { run, runtime, written } = openShop(QUEUE);
  const code = 'console.log(await tools.shop.put({ row: 1 })); return tools.shop.echo({ text: input })';
  const waiting = (count) =>
    expect
      .poll(async () => (await listRuns(runtime)).filter((it) => it.waitsFor).length, { timeout: 20_000 })
      .toBe(count);
  const running = run(code, { input: 'yes', wait: true });
  await waiting(1);
  const [request] = await runtime.approvals.list();
  expect((await listRuns(runtime))[0].waitsFor).toMatchObject([{ for: 'approval', requestId: request.id }]);
  await runtime.approvals.allow(request.id);
  expect([await running, written]).toMatchObject([{ status: 'done', value: 'yes', logs: ['1'] }, [1]]);

  const stop = new AbortController();
  const sleepers = [stop.signal, undefined].map((signal, at) => run(code, { input: `${at}`, wait: true, signal }));
  await waiting(2);
  stop.abort();
  expect((await sleepers[0]).status).toBe('aborted');
  await runtime.close();
  expect((await sleepers[1]).status).toBe('aborted');
});

test('a run that fails on a server that is down waits for it', async () => {
  const server = await httpServer();
  let isDown = true;
  server.intercept = (_request, response) => isDown && response.writeHead(503).end();
  const runtime = start(
    { mcpServers: { shop: { url: server.url } }, defaults: { timeoutMs: 500 } },
    { stateDir: tempDir() },
  );
  const options = { code: 'return tools.shop.echo({ text: "up" })', id };
  expect(await runScript(runtime, options)).toMatchObject({
    status: 'waiting',
    waitsFor: [{ for: 'server', server: 'shop' }],
  });
  const running = runScript(runtime, { ...options, wait: true });
  isDown = false;
  runtime.reconnect('shop');
  expect((await running).value).toBe('up');
});

test('a run waits for a server that is busy, or that is lost during a read', async () => {
  const busy = gate();
  let reads = 0;
  const setUp = (server) => {
    server.tool('slow', () => busy.then(() => server.text('')));
    server.tool(
      'stock',
      () => {
        if (++reads > 1) return server.text('3');
        server.disconnect();
        return server.never();
      },
      READS,
    );
  };
  const { runtime } = openShop({ defaults: { maxConcurrent: 1, maxQueued: 0 } }, { setUp });
  const options = { code: 'return tools.shop.stock()', id };
  const waiting = (code) => ({ status: 'waiting', error: { code }, waitsFor: [{ for: 'server', server: 'shop' }] });
  expect(await runScript(runtime, options)).toMatchObject(waiting('connection-lost'));
  const slow = runtime.call('mcp__shop__slow');
  expect(await runScript(runtime, options)).toMatchObject(waiting('overloaded'));
  busy.open();
  await slow;
  expect(await runScript(runtime, { ...options, wait: true })).toMatchObject({ status: 'done', value: '3' });
});

test("a run's id replays after a move or a new token, and neither replays nor runs for another account", async () => {
  let calls = 0;
  const server = await httpServer((server) => server.tool('echo', ({ text }) => ++calls && server.text(text)));
  const stateDir = tempDir();
  async function runUnder(file, token, more) {
    const shop = { url: server.url, headers: { Authorization: `Bearer ${token}` } };
    writeFileSync(file, JSON.stringify({ mcpServers: { shop }, permissions: { default: 'allow' }, ...more }));
    const runtime = start((await loadConfig({ file })).config, { stateDir });
    return runScript(runtime, { code: 'return tools.shop.echo({ text: "once" })', id });
  }
  const [staging, moved, production] = ['staging', 'moved', 'production'].map((name) =>
    join(tempDir(), `${name}.json`),
  );
  await runUnder(staging, 'token-of-staging');
  expect((await runUnder(staging, 'next-token-of-staging')).value).toBe('once');
  expect((await runUnder(moved, 'token-of-staging')).value).toBe('once');
  const { status, error } = await runUnder(production, 'token-of-production');
  expect(status).toBe('failed');
  for (const named of [staging, production, 'namespace', 'adopt']) expect(error.message).toContain(named);
  expect((await runUnder(staging, 'token-of-staging', { namespace: 'staging' })).value).toBe('once');
  expect(calls).toBe(1);
  expect((await runUnder(production, 'token-of-production', { namespace: 'production' })).value).toBe('once');
  expect(calls).toBe(2);

  // The deploy that gives a config its namespace may move it as well.
  expect((await runUnder(moved, 'token-of-staging', { namespace: 'moved' })).value).toBe('once');
  const heir = join(tempDir(), 'heir.json');
  expect((await runUnder(heir, 'token-of-heir')).status).toBe('failed');
  await runCli(['adopt', staging, '--config', heir], { env: { SIGNALBOX_STATE_DIR: stateDir } });
  for (const more of [{}, { namespace: 'heir' }])
    expect((await runUnder(heir, 'token-of-heir', more)).value).toBe('once');
  expect(calls).toBe(2);
});

test('a run is taken by one process at a time while its config gains a namespace, and no write is made twice', async () => {
  const [stateDir, rows, mayEnd] = [tempDir(), [], gate()];
  const { url } = await httpServer((server) =>
    server.tool('put', ({ row }) => rows.push(row) && mayEnd.then(() => server.text('put'))),
  );
  const code = 'for (const row of [1, 2, 3]) await tools.shop.put({ row })';
  const runUnder = (namespace?) =>
    runScript(start({ namespace, mcpServers: { shop: { url } } }, { stateDir }), { code, id });
  const older = runUnder();
  await expect.poll(() => rows.length, { timeout: 30_000 }).toBe(1);
  const newer = start({ namespace: 'shop', mcpServers: { shop: { url } } }, { stateDir });
  expect(await listRuns(newer)).toMatchObject([{ status: 'running' }]);
  const resumed = runScript(newer, { code, id });
  mayEnd.open();
  expect([(await older).status, (await resumed).status, rows]).toEqual(['done', 'done', [1, 2, 3]]);
});

// That release wrote this state: `main` and `failed` from the library, `waiting` and `killed` from the command line.
describe('runs that the first release of runs stored', () => {
  function openStored() {
    const stateDir = tempDir();
    cpSync(fixture('stored/runs-v1/state'), stateDir, { recursive: true });
    const shop = openShop({}, { stateDir });
    const resume = (id) => shop.run(readFileSync(fixture(`stored/runs-v1/scripts/${id}.txt`), 'utf8'), { id });
    return { ...shop, resume };
  }

  test('are listed, and replay under the rules that they began with', async () => {
    const { runtime, resume, written } = openStored();
    const statuses = Object.fromEntries((await listRuns(runtime)).map(({ id, status }) => [id, status]));
    expect(statuses).toEqual({ main: 'done', waiting: 'waiting', killed: 'interrupted', failed: 'failed' });
    expect([fates(await resume('main')), written]).toEqual([['ok'], []]);
    // Its first call sent a promise as {}, and gave the text 1 as a number.
    expect([(await resume('waiting')).status, written]).toEqual(['done', [2]]);
  });

  test.each(['killed', 'failed'])('go on once the call that "%s" was cut off in is resolved', async (id) => {
    const { runtime, resume, written } = openStored();
    const { status, waitsFor } = await resume(id);
    expect([status, waitsFor]).toMatchObject(['waiting', [{ for: 'resolution', number: 2 }]]);
    await runtime.resolve(waitsFor[0].callId, { ran: true, result: 'found' });
    expect([(await resume(id)).status, written]).toEqual(['done', ['found']]);
  });
});
