import { expect, test } from 'vitest';
import { fates, openShop } from './shop.js';

const failure = (message) => ({ status: 'failed', error: { message: expect.stringMatching(message) } });

test('a script that ends in `main();` is done when nothing is left to run', async () => {
  const { run, written } = openShop();
  const code = `async function main() {
      await tools.shop.put({ row: 1 }); await sleep(50); await tools.shop.put({ row: 2 }); console.log('over');
    }
    main();`;
  const began = Date.now();
  expect(await run(code)).toMatchObject({ status: 'done', logs: ['over'] });
  expect([written, Date.now() - began >= 50]).toEqual([[1, 2], true]);
});

test('`forEach(async …)` makes every write, and a run that is done sends nothing', async () => {
  const { run, written } = openShop({ scripts: { maxConcurrent: 4 } });
  const code = 'input.forEach(async (row) => { await tools.shop.get(); await tools.shop.put({ row }); });';
  const input = Array.from({ length: 20 }, (_, row) => row);
  for (const _ of [1, 2]) expect(fates(await run(code, { id: 'job', input }))).toEqual(Array(40).fill('ok'));
  expect(written.toSorted((a, b) => a - b)).toEqual(input);
});

test('a timer that leads to nothing does not hold up the end', async () => {
  const code = `const late = new Promise((_, reject) => setTimeout(() => reject(new Error('late')), 3_600_000));
    return Promise.race([tools.shop.get({ a: 1 }), late, sleep(7_200_000)])`;
  expect(await openShop().run(code)).toMatchObject({ status: 'done', value: { a: 1 } });
});

test('an unhandled rejection fails the run, wherever its promise came from', async () => {
  const { run } = openShop();
  const boom = '{ await tools.shop.get();\nthrow new Error("boom"); }';
  for (const code of [
    `async function main() ${boom} main();`,
    `(async () => ${boom})();`,
    `(async function () ${boom})();`,
    `[1].forEach(async row => ${boom});`,
    `({ async go(a = [1]) ${boom} }).go();`,
    `class Job { size = 1; async ['g' + 'o']() ${boom} } new Job().go();`,
    `class Job { static async #go() ${boom} static go() { Job.#go(); } } Job.go();`,
    `const main = async <T,>(it?: T): Promise<void> => ${boom}; main().then(() => 1).finally(() => {});`,
    `const main = async () => ${boom}; Promise.all([main(), main()]); return 1;`,
    `const main = async () => ${boom}; Promise.resolve(main());`,
    `await new Promise(async () => ${boom});`,
    'tools.shop.get().then(() => {\nthrow new Error("boom"); });',
    '\nPromise.reject(new Error("boom"));',
    '\nnew Promise((_, reject) => reject(new Error("boom")));',
  ]) {
    expect(await run(code), code).toMatchObject(failure(/^boom \(line 2\)$/));
  }
  expect((await run('tools.shop.gone();')).error).toMatchObject({ code: 'unknown-tool', delivery: 'not-sent' });
});

test('async functions mean what they do in Node', async () => {
  const code = `const seen = [await hoisted(1, 2)];
    async function hoisted(a) { var a; return [a, arguments.length]; }
    const fail = async () => { throw new Error('no'); }
    ;[fail()].forEach((it) => it.catch(() => {}));
    const early = fail();
    await 0;
    try { await early; } catch { seen.push('caught'); }
    class Base { async name() { return 'base'; } }
    class Job extends Base { size = 2
      async ['name']() { return [await super.name(), this.size]; } }
    const async = (it) => it, nested = async a => async b => ({ a, b });
    const plain = { async: 1, async async() { return \`async\${await async('(')}\`; } };
    for await (const it of (async function* () { yield 'generated'; })()) seen.push(it);
    seen.push(await new Job().name(), await (await nested(1))(2), await plain.async(), fail().catch(() => {}) instanceof Promise);
    return [seen, (await Promise.allSettled([fail()]))[0].status, await Promise.any([fail(), 1])]`;
  expect((await openShop().run(code)).value).toEqual(await new (async () => {}).constructor(code)());
});

test('a rejection may be handled late', async () => {
  const code =
    'const early = tools.shop.gone(); await sleep(5); await tools.shop.get(); try { await early } catch { return 1 }';
  expect(await openShop().run(code)).toMatchObject({ status: 'done', value: 1 });
});

test('a Markdown fence is taken off, and a function that is never called is named as the cause', async () => {
  const { run, written } = openShop();
  expect((await run('\n```ts\r\nconst row: number = 1;\r\nreturn `${row}`\r\n```\n')).value).toBe('1');
  expect(await run('```\n\nnull.x\n```')).toMatchObject(failure(/line 3/));
  expect(await run('Here it is:\n```js\nreturn 1\n```')).toMatchObject(failure(/without the Markdown/));
  const body = '{ await tools.shop.put({ row: 1 }); }';
  for (const code of [
    `// main does it\nasync function main() ${body}`,
    `const rows = [1];\nconst main = async (): Promise<void> => ${body};`,
    `async () => ${body}`,
    `async input => ${body}`,
    `(async function main() ${body});`,
    'async () => tools.shop.put({ row: 1 })',
  ]) {
    expect(await run(code), code).toMatchObject(failure(/never calls it/));
  }
  for (const code of [
    'await main(); async function main() {}',
    '(async () => {})();',
    `[].forEach(async () => ${body})`,
    `[].forEach(async function each() ${body})`,
    '',
  ]) {
    expect((await run(code)).status, code).toBe('done');
  }
  expect(written).toEqual([]);
});

test('whatever JSON cannot hold is an error, in the value and in arguments', async () => {
  const { run, written } = openShop();
  for (const [value, message] of [
    ['tools.shop.get()', /a promise \(at "row"\). Await it/],
    ['[1].map(async (it) => it)', /a promise/],
    ['() => 1', /a function/],
    ['Symbol()', /a symbol/],
    ['[{ price: 0 / 0 }]', /NaN \(at "price"\)/],
    ['-1 / 0', /-Infinity/],
    ['new Date("soon")', /an invalid Date/],
    ['/a/', /RegExp/],
    ['new Uint8Array(1)', /a typed array/],
    ['[1].values()', /an iterator/],
    ['new Map([[{}, 1]])', /a Map/],
  ]) {
    expect(await run(`return { row: ${value} }`), value).toMatchObject(failure(message));
    expect(await run(`await tools.shop.put({ row: ${value} })`), value).toMatchObject(failure(message));
  }
  for (const value of ['new Set([1])', '[undefined]', 'new Error()']) {
    expect(await run(`await tools.shop.put({ row: ${value} })`), value).toMatchObject(failure(/must be JSON/));
  }
  expect(written).toEqual([]);
  const code =
    'return { set: new Set([1]), map: new Map([["a", null]]), at: new Date(0), none: undefined, own: JSON.stringify([/a/]) }';
  expect((await run(code)).value).toEqual({ set: [1], map: { a: null }, at: '1970-01-01T00:00:00.000Z', own: '[{}]' });
});

test('the same holds in a large value, whose own nulls pass', async () => {
  const { run, written } = openShop();
  const put = (last) =>
    run(`const rows = Array.from({ length: 1000 }, (_, id) => ({ id, note: null }));
      await tools.shop.put({ row: 1, rows, last: ${last} });`);
  for (const [value, message] of [
    ['0 / 0', /NaN \(at "last"\)/],
    ['-(0 / 0)', /NaN/],
    ['1 / 0', /Infinity/],
    ['-1 / 0', /-Infinity/],
    ['new Float64Array(new BigInt64Array([-1n]).buffer)[0]', /NaN/],
    ['new Date("soon")', /an invalid Date/],
    ['[1, undefined]', /undefined in a list/],
    ['new Array(1)', /undefined in a list/],
    ['{ get price() { return 0 / 0; } }', /NaN \(at "price"\)/],
    ['new (class { toJSON() { return 0 / 0; } })()', /NaN/],
  ]) {
    expect(await put(value), value).toMatchObject(failure(message));
  }
  expect(written).toEqual([]);
  for (const value of ['null', '[null]', '{ get price() { return 1.5; } }', 'new Date(0)', '2n ** 60n'])
    expect(await put(value), value).toMatchObject({ status: 'done' });
  expect(written).toHaveLength(5);
});

test("only objects and lists are parsed, and no block of a tool's result is lost", async () => {
  const text = (text) => ({ type: 'text', text });
  const image = { type: 'image', data: 'AA==', mimeType: 'image/png' };
  const file = { type: 'resource', resource: { uri: 'file:///a.txt', text: 'body' } };
  const { run } = openShop({}, { setUp: (server) => server.tool('give', (result) => result) });
  for (const [content, value] of [
    [[text('1712345678.000100')], '1712345678.000100'],
    [[text('null')], 'null'],
    [[text(' {"a":["é\\ud800"]}\n')], { a: ['é\ud800'] }],
    [[text('[1] Smith')], '[1] Smith'],
    [
      [text('A note'), file],
      [text('A note'), file],
    ],
    [
      [image, text('A caption')],
      [image, text('A caption')],
    ],
    [
      [text('{"id":1}'), text('{"id":2}')],
      [{ id: 1 }, { id: 2 }],
    ],
    [[text('one'), text('two')], 'one\ntwo'],
  ]) {
    expect((await run('return tools.shop.give(input)', { input: { content } })).value).toEqual(value);
  }
  const input = { content: [image], structuredContent: { width: 1 } };
  const code = 'const result = await tools.shop.give(input); return [result, result.content]';
  expect((await run(code, { input })).value).toEqual([{ width: 1 }, [image]]);
});
