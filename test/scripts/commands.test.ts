import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { configFile } from '../fixtures/gateway/clients.js';
import { fixture, launch, runCli, tempDir } from '../fixtures/harness.js';
import { stdioServer } from '../fixtures/servers.js';

function project(config) {
  const cwd = tempDir();
  const env = { SIGNALBOX_STATE_DIR: join(cwd, 'state') };
  const file = configFile(config, cwd);
  return {
    cwd,
    write: (name, text) => writeFileSync(join(cwd, name), text),
    signalbox: (...words) => runCli([...words, '--config', file], { cwd, env }),
  };
}

const listing = (tools) => stdioServer((server, { tools }) => Object.assign(server, { tools }), { tools });

test('`run` waits for an approval, goes on after it, and is listed and removed', async () => {
  const { write, signalbox } = project({ mcpServers: { shop: stdioServer() }, permissions: { unanswered: 'queue' } });
  write(
    'job.ts',
    '\uFEFF#!/usr/bin/env signalbox\r\nconst all: string[] = [];\r\nfor (const text of input) all.push(await tools.shop.echo({ text }));\r\nconsole.log("\\x1b[2J");\r\nreturn all',
  );
  const run = () => signalbox('run', 'job.ts', '--id', 'night', '--input', '["a","b"]');
  expect(await run()).toMatchObject({
    code: 1,
    stdout: '',
    stderr: expect.stringMatching(/^waiting: .*same command/s),
  });
  expect((await signalbox('runs', 'show', 'night')).stdout).toMatch(
    /night +cli +waiting .*\n#1 +mcp__shop__echo +not sent +cli\n$/s,
  );
  const [{ id }] = JSON.parse((await signalbox('approvals', '--json')).stdout).approvals;
  expect((await signalbox('approvals', 'allow', id, '--for-run')).code).toBe(0);
  const { code, stdout, stderr } = await run();
  expect([code, JSON.parse(stdout), stderr]).toEqual([0, ['a', 'b'], '\\u001b[2J\n']);
  expect((await signalbox('runs')).stdout).toMatch(/night +cli +done .* 2 +0/);
  expect((await signalbox('runs', 'remove', 'night')).code).toBe(0);
  expect((await signalbox('runs', 'remove', 'night')).stderr).toMatch(/has no run/);
  expect(await signalbox('runs', 'show', 'night')).toMatchObject({ code: 1, stderr: expect.stringMatching(/no run/) });
});

test('`run` says what is wrong with its usage or its script', async () => {
  const { write, signalbox } = project({});
  write('job.js', '\nnull.x');
  expect(await signalbox('run', 'none.js')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('none.js cannot be read'),
  });
  expect(await signalbox('run', 'job.js', '--input', '{')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('--input'),
  });
  const { code, stdout } = await signalbox('run', 'job.js', '--json');
  expect([code, JSON.parse(stdout)]).toMatchObject([1, { status: 'failed', error: { line: 2 } }]);
});

const object = (properties, more) => ({ type: 'object', properties, ...more });
const SLY = '*/ }; declare const injected: 1; /*\n@ts-expect-error \u2028 `';
const TOOLS = [
  {
    name: 'add',
    description: SLY,
    inputSchema: object(
      { a: { type: 'number', description: '@ts-expect-error' }, mode: { enum: ['up', SLY] } },
      { required: ['a'] },
    ),
    outputSchema: object({ sum: { type: 'number', default: SLY } }, { required: ['sum'] }),
  },
  {
    name: 'odd',
    inputSchema: object(
      {
        [SLY]: { type: 'string', title: SLY, tsType: SLY },
        tree: { $ref: '#/$defs/tree' },
        far: { $ref: 'other.json' },
        either: { anyOf: [{ type: 'string' }, { type: 'array', items: { type: ['integer', 'null'] } }] },
        both: { allOf: [object({ a: { const: -1 } }), object({ b: { type: 'boolean' } }, { required: ['b'] })] },
        map: object({ name: { type: 'string' } }, { additionalProperties: { type: 'number' } }),
      },
      {
        $defs: {
          tree: object({ leaf: { type: 'string' }, children: { type: 'array', items: { $ref: '#/$defs/tree' } } }),
        },
      },
    ),
  },
];
const HOST = `import { type CallOutcome, createRuntime, createToolset, type View } from 'mcp-signalbox';
const runtime = createRuntime({});
const added = await runtime.as('ana').call('mcp__shop__add', { a: 1, mode: 'up' }, { timeoutMs: 1 });
export const sum: number = added.ok ? added.result.structuredContent.sum : added.error.message.length;
export const plain: CallOutcome[] = [added, await runtime.call('mcp__shop__odd'), await runtime.call('other', 1), await runtime.call(String(sum), {})];
await runtime.call('mcp__shop__odd', { tree: { children: [{}] }, far: 1, either: [null], both: { a: -1, b: true }, map: { name: '', n: 1 } });
const wrapped: View = { ...runtime, call: (name, args, options) => runtime.call(name, args, options) };
createToolset(wrapped, { provider: 'openai' });
createToolset(runtime, { provider: 'openai' });
// @ts-expect-error
await runtime.call('mcp__shop__add', { a: '1' });
// @ts-expect-error
await runtime.call('mcp__shop__add');
// @ts-expect-error
await runtime.call('mcp__shop__odd', { tree: { leaf: 1 } });
`;

test('`types` gives `call` its types, keeps a server’s text in its comments, and reports drift', async () => {
  const { cwd, write, signalbox } = project({ mcpServers: { shop: listing(TOOLS) } });
  const { stdout } = await signalbox('types');
  write('signalbox.d.ts', stdout);
  // The package's own declarations are not checked, but a .ts file is.
  write('declared.ts', `import 'mcp-signalbox';\n${stdout}`);
  write('host.ts', HOST);
  write('package.json', '{ "type": "module" }');
  const compilerOptions = { strict: true, noEmit: true, module: 'nodenext', target: 'esnext', skipLibCheck: true };
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(fixture('../..'), join(cwd, 'node_modules/mcp-signalbox'), 'junction');
  for (const file of ['signalbox.d.ts', 'declared.ts']) {
    write('tsconfig.json', JSON.stringify({ compilerOptions, files: ['host.ts', file] }));
    const compiled = await launch(process.execPath, [fixture('../../node_modules/typescript/bin/tsc')], { cwd }).ended;
    expect(compiled).toMatchObject({ code: 0, stdout: '' });
  }

  write('windows.d.ts', Buffer.from(`\uFEFF${stdout.replaceAll('\n', '\r\n')}`, 'utf16le'));
  expect((await signalbox('types', '--check', 'windows.d.ts')).code).toBe(0);
  configFile(
    {
      mcpServers: {
        shop: listing([
          { ...TOOLS[0], outputSchema: undefined },
          { ...TOOLS[1], name: 'new' },
        ]),
      },
    },
    cwd,
  );
  expect(await signalbox('types', '--check')).toMatchObject({
    code: 1,
    stdout: 'changed: mcp__shop__add\nremoved: mcp__shop__odd\nadded: mcp__shop__new\n',
  });
});
