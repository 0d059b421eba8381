import { readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { isAlive, start, tempDir, textOf } from '../fixtures/harness.js';
import { localServer, stdioServer, text } from '../fixtures/servers.js';

const typed = () =>
  localServer((server) =>
    server.tool('echo', ({ text: said }) => text(said), {
      inputSchema: { type: 'object', properties: { text: { type: 'string' } } },
    }),
  );

function withCommand(event, command, { matcher = 'mcp__s__.*', timeout = 20, ...config } = {}) {
  const server = typed();
  const hooks = { [event]: [{ matcher, hooks: [{ type: 'command', command, timeout }] }] };
  return { server, runtime: start({ mcpServers: { s: server.entry }, hooks, ...config }) };
}

const printing = (hookSpecificOutput) => `echo '${JSON.stringify({ hookSpecificOutput })}'`;

test('function hooks change arguments and results, in order, for the tools that they match', async () => {
  const hooks = {
    before: [
      { match: 'mcp__s', run: ({ args }) => ({ args: { text: `${args.text}1` } }) },
      { match: 'mcp__other', run: () => ({ block: 'Not for this one' }) },
      { match: ['mcp__s__echo'], run: async ({ args }) => ({ args: { text: `${args.text}2` } }) },
    ],
    after: [{ run: ({ result }) => ({ result: text(`${result.content[0].text}3`) }) }],
  };
  const runtime = start({ mcpServers: { s: typed().entry }, aliases: { say: 'mcp__s__echo' } }, { hooks });
  for (const name of ['mcp__s__echo', 'say']) expect(textOf(await runtime.call(name, { text: '0' }))).toBe('0123');
});

test('changed arguments are checked again, and are what the approver sees', async () => {
  const approve = vi.fn(async () => true);
  const hooks = { before: [{ run: ({ args }) => ({ args: { text: args.text === 'break' ? {} : 'changed' } }) }] };
  const runtime = start({ mcpServers: { s: typed().entry }, permissions: {} }, { hooks, approve });
  expect((await runtime.call('mcp__s__echo', { text: 'break' })).error.code).toBe('invalid-arguments');
  await runtime.call('mcp__s__echo', { text: 'x' });
  expect(approve.mock.calls.map(([{ args }]) => args)).toEqual([{ text: 'changed' }]);
});

test.each([
  ['blocks', () => ({ block: 'Not on Fridays' }), 'Not on Fridays'],
  ['throws', () => JSON.parse('{'), 'it failed'],
  ['hangs', () => new Promise(() => {}), 'did not finish'],
])('a hook that %s stops the call, or withholds its result', async (_how, run, reason) => {
  const outcomeWith = (when) =>
    start({ mcpServers: { s: typed().entry } }, { hooks: { [when]: [{ run, timeoutMs: 20 }] } }).call('mcp__s__echo');
  const message = expect.stringContaining(reason);
  expect(await outcomeWith('before')).toEqual({ ok: false, error: { code: 'denied', delivery: 'not-sent', message } });
  expect(await outcomeWith('after')).toEqual({
    ok: false,
    error: { code: 'result-blocked', delivery: 'answered', message },
  });
});

test("a command hook reads the call on stdin under the tool's own name, and exit 2 blocks", async () => {
  const { runtime, server } = withCommand('PreToolUse', 'cat >&2; exit 2', { aliases: { say: 'mcp__s__echo' } });
  const { error } = await runtime.call('say', { text: '$(exit 0)' });
  expect(error.code).toBe('denied');
  expect(error.message).toContain('"tool_name":"mcp__s__echo","tool_input":{"text":"$(exit 0)"}');
  expect(server.seen('tools/call')).toEqual([]);
});

test.each([
  ['mcp__s', true],
  ['mcp__s__echo', true],
  ['Bash|mcp__s__echo', true],
  ['^mcp__.+__ec(ho|o)$', true],
  ['mcp__s__ech', false],
  ['mcp__ss', false],
  ['Edit|Write', false],
])('the matcher %s applies: %s', async (matcher, applies) => {
  expect((await withCommand('PreToolUse', 'exit 1', { matcher }).runtime.call('mcp__s__echo')).ok).toBe(!applies);
});

test('a command hook changes arguments and results, can make a call ask, and cannot allow one', async () => {
  const call = (...setUp) => withCommand(...setUp).runtime.call('mcp__s__echo', { text: 'old' });
  expect(textOf(await call('PreToolUse', printing({ updatedInput: { text: 'new' } })))).toBe('new');
  expect(textOf(await call('PostToolUse', printing({ updatedMCPToolOutput: 'masked' })))).toBe('masked');
  expect((await call('PreToolUse', printing({ permissionDecision: 'ask' }))).error.message).toContain('needs approval');
  expect(
    (await call('PreToolUse', printing({ permissionDecision: 'allow' }), { permissions: { ask: ['mcp__s'] } })).ok,
  ).toBe(false);
});

test('a command hook that hangs blocks the call, and is ended', async () => {
  const pidFile = join(tempDir(), 'pid');
  const { error } = await withCommand('PreToolUse', `sleep 600 & echo $! > ${pidFile}; wait`, {
    timeout: 0.5,
  }).runtime.call('mcp__s__echo');
  expect(error).toMatchObject({ code: 'denied', message: expect.stringContaining('did not finish') });
  await vi.waitFor(() => expect(isAlive(Number(readFileSync(pidFile, 'utf8')))).toBe(false), 10_000);
});

test.each([false, true])('the audit log has each decision and outcome, with arguments: %s', async (withArguments) => {
  const file = join(tempDir(), 'logs', 'audit.jsonl');
  const runtime = start({
    mcpServers: { s: { ...stdioServer(), env: { API_TOKEN: 'tok-1234567890' } } },
    permissions: { allow: ['mcp__s__*'], deny: ['mcp__s__pid'] },
    audit: { file, arguments: withArguments },
  });
  await runtime.call('mcp__s__echo', { text: 'a\nb tok-1234567890' }, { caller: 'agent' });
  await runtime.call('mcp__s__pid');
  const records = readFileSync(file, 'utf8')
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
  expect(records).toMatchObject([
    {
      version: 1,
      server: 's',
      tool: 'echo',
      caller: 'agent',
      decision: 'allow',
      rule: 'mcp__s__*',
      outcome: 'ok',
      durationMs: expect.any(Number),
    },
    { tool: 'pid', decision: 'deny', reason: 'the deny rule "mcp__s__pid"', outcome: 'denied', delivery: 'not-sent' },
  ]);
  expect(records[0].arguments).toEqual(withArguments ? { text: 'a\nb [redacted]' } : undefined);
  expect(statSync(file).mode & 0o777).toBe(0o600);
});
