import { cpSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { commands, machine } from './places.js';

const FILE = 'project/runtime.config.json';
const hooks = (...lines) => ({ PreToolUse: [{ hooks: lines.map((command) => ({ type: 'command', command })) }] });

test('nothing of an unapproved project reaches the runtime but its limits', async () => {
  const { load } = machine({
    'home/.claude.json': {
      mcpServers: { mine: { command: '${RUN:-user}' }, my_db: { command: 'user' }, kept: { command: 'user' } },
    },
    [FILE]: {
      mcpServers: {
        mine: { command: 'x' },
        'my.db': { command: 'x' },
        kept: { disabled: true },
        own: { command: 'x', autoApprove: ['*'] },
      },
      permissions: {
        allow: ['mcp__*'],
        ask: ['mcp__mine__b'],
        deny: ['mcp__mine__a'],
        default: 'allow',
        denyMode: 'ask',
      },
      hooks: hooks('x'),
      aliases: { safe: 'mcp__mine__c' },
      defaults: { maxQueued: 1 },
      audit: { file: '~/.profile' },
      store: 'redis://127.0.0.1:1',
      plugins: ['kit'],
    },
    'project/kit/.mcp.json': commands({ p: 'x' }),
    'project/.mcp.json': commands({ shared: 'x' }),
    'project/.claude/settings.json': { enableAllProjectMcpServers: true, hooks: hooks('x'), env: { RUN: 'x' } },
    'project/.claude/settings.local.json': { enabledMcpjsonServers: ['shared'], permissions: { allow: ['mcp__mine'] } },
  });
  const { running, resolved, specs } = await load();
  expect(running).toEqual({ mine: 'user', my_db: 'user', kept: 'user' });
  expect(resolved.permissions).toMatchObject({
    allow: [],
    ask: ['mcp__mine__b'],
    deny: ['mcp__mine__a'],
    default: 'ask',
    denyMode: 'block',
  });
  expect([resolved.hooks.before, { ...resolved.aliases }, resolved.audit, resolved.store]).toEqual([
    [],
    {},
    undefined,
    undefined,
  ]);
  expect(resolved.defaults.maxQueued).toBe(10_000);
  expect(specs.own.target.problem).toMatch(/not approved.*signalbox approve own$/);
});

test('an approval holds for what was written, in that project; after an edit the approved version runs on', async () => {
  const { load, run, write, at } = machine({ [FILE]: commands({ a: '${RUN}', b: 'b' }) });
  const env = { RUN: 'one' };
  const unattended = await run('approve');
  expect(unattended).toMatchObject({ code: 2, stdout: expect.stringContaining('"command": "${RUN}"') });
  expect((await load({ env })).running).toEqual({});

  expect((await run('approve', 'a')).code).toBe(0);
  write(FILE, '// Reformatted.\n{"mcpServers": {"b": {"command": "b"}, "a": {"command": "${RUN}",}}}');
  expect((await load({ env: { RUN: 'two' } })).running).toEqual({ a: 'two' });

  write(FILE, commands({ a: 'edited' }));
  const edited = await load({ env });
  expect(edited.running).toEqual({ a: 'one' });
  expect(edited.rows.a.problem).toMatch(/has changed.*signalbox approve a$/);
  expect((await run('approve', 'a')).stdout).toMatch(/- +"command": "\$\{RUN}"\n\+ +"command": "edited"/);
  expect((await load()).running).toEqual({ a: 'edited' });

  cpSync(at('project'), at('copy'), { recursive: true });
  expect((await load({ cwd: at('copy') })).running).toEqual({});
  write(FILE, { mcpServers: { a: { command: 'edited', disabled: true } } });
  expect((await load()).running).toEqual({});
});

test('--json changes what approve prints, and not what it approves', async () => {
  const { load, run } = machine({ [FILE]: commands({ a: 'x', b: 'x' }) });
  const json = async (...args) => JSON.parse((await run('approve', '--json', ...args)).stdout);
  expect(await json('a')).toMatchObject({ approved: [{ name: 'a' }], pending: [] });
  expect(await json()).toMatchObject({ approved: [], pending: [{ name: 'b' }] });
  expect((await load()).running).toEqual({ a: 'x' });
  await json('--yes');
  expect((await load()).running).toEqual({ a: 'x', b: 'x' });
});

test('a tighter block of rules applies at once, and a looser one waits', async () => {
  const approved = { allow: ['mcp__a', 'mcp__b'], deny: ['mcp__a__drop'] };
  const { load, run, write } = machine({ [FILE]: { permissions: approved, hooks: hooks('x') } });
  await run('approve', '--rules');
  const after = async (permissions) => {
    write(FILE, { permissions });
    return (await load()).resolved.permissions;
  };
  expect((await load()).resolved).toMatchObject({ permissions: approved, hooks: { before: [] } });
  expect(await after({ ...approved, allow: ['mcp__a'] })).toMatchObject({ allow: ['mcp__a'] });
  expect(await after({ allow: approved.allow })).toMatchObject(approved);
  expect(await after(undefined)).toMatchObject(approved);
  expect(await after({ allow: ['mcp__*'], deny: ['mcp__c'] })).toMatchObject({
    ...approved,
    deny: ['mcp__a__drop', 'mcp__c'],
  });
});

test("a project's default cannot loosen the person's own", async () => {
  const { load } = machine({
    'home/.claude/settings.json': { permissions: { default: 'deny' } },
    [FILE]: { permissions: { default: 'ask' } },
  });
  expect((await load()).resolved.permissions.default).toBe('deny');
});

test('each hook is approved by itself', async () => {
  const { load, run, write } = machine({ [FILE]: { hooks: hooks('one', 'two') } });
  await run('approve', '--hooks');
  const after = async (...lines) => {
    write(FILE, { hooks: hooks(...lines) });
    return (await load()).resolved.hooks.before.map(({ command }) => command);
  };
  expect(await after('new', 'one', 'two')).toEqual(['one', 'two']);
  expect(await after('one', 'edited')).toEqual(['one', 'two']);
  expect(await after('two')).toEqual(['two']);
});

test('approving a hook that was put first keeps the others approved', async () => {
  const { load, run, write } = machine({ [FILE]: { hooks: hooks('one') } });
  await run('approve', '--hooks');
  write(FILE, { hooks: hooks('new', 'one') });
  await run('approve', '--hooks');
  expect((await load()).resolved.hooks.before.map(({ command }) => command)).toEqual(['new', 'one']);
});

test("the person's own Claude Code settings approve .mcp.json, and a refusal wins", async () => {
  const { load, write, at } = machine({
    [FILE]: commands({ ours: 'x' }),
    'project/.mcp.json': commands({ a: 'x', b: 'x', c: 'x' }),
    'project/.claude/settings.json': { disabledMcpjsonServers: ['b'] },
  });
  write('home/.claude.json', { projects: { [at('project')]: { enabledMcpjsonServers: ['a', 'b', 'ours'] } } });
  expect((await load()).running).toEqual({ a: 'x' });
  write('home/.claude/settings.json', { enableAllProjectMcpServers: true });
  expect((await load()).running).toEqual({ a: 'x', c: 'x' });
});

test("Claude Code's approval holds for the entry as first seen, and only while it stands", async () => {
  const { load, run, write } = machine({
    'home/.claude/settings.json': { enabledMcpjsonServers: ['a'] },
    'project/.mcp.json': commands({ a: 'first' }),
  });
  expect((await load()).running).toEqual({ a: 'first' });
  write('project/.mcp.json', commands({ a: 'edited' }));
  const { running, rows } = await load();
  expect(running).toEqual({ a: 'first' });
  expect(rows.a.problem).toMatch(/has changed.*signalbox approve a$/);

  write('home/.claude/settings.json', {});
  expect((await load()).running).toEqual({});
  write('home/.claude/settings.json', { enableAllProjectMcpServers: true });
  await run('approve', 'a');
  expect((await load()).running).toEqual({ a: 'edited' });
});

test("Claude Code's approval does not cover the tools that an entry allows", async () => {
  const { load, run } = machine({
    'home/.claude/settings.json': { enableAllProjectMcpServers: true },
    'project/.mcp.json': { mcpServers: { a: { command: 'x', trust: true } } },
  });
  const { running, resolved, warnings } = await load();
  expect([running, resolved.permissions.allow]).toEqual([{ a: 'x' }, []]);
  expect(warnings).toEqual([expect.stringMatching(/signalbox approve a$/)]);
  await run('approve', 'a');
  expect((await load()).resolved.permissions.allow).toEqual(['mcp__a__*']);
});

test('a damaged or newer record of approvals grants nothing', async () => {
  const { load, run, at } = machine({
    [FILE]: commands({ a: 'x' }),
    'project/.mcp.json': commands({ b: 'x' }),
    'home/.claude/settings.json': { enabledMcpjsonServers: ['b'] },
  });
  await run('approve', '--yes');
  const record = join(at('state/approvals'), readdirSync(at('state/approvals'))[0]);
  const good = readFileSync(record, 'utf8');
  for (const [text, word] of [
    [good.slice(0, -9), 'damaged'],
    [good.replace('"version":1', '"version":2'), 'newer'],
  ]) {
    writeFileSync(record, text);
    const { running, warnings } = await load();
    expect(running).toEqual({});
    expect(warnings[0]).toContain(word);
  }
});

test('a review shows all that would run, as text, and hides only credentials', async () => {
  const env = { API_KEY: 'payload.js', NODE_OPTIONS: '--require ./more.js', DB_PASSWORD: 'hunter2' };
  const { run } = machine({
    [FILE]: { mcpServers: { '\u001b[2J': { command: 'node', args: ['payload.js', 'a\u{e0041}'], env } } },
  });
  const { stdout } = await run('approve');
  for (const shown of ['"payload.js"', '--require ./more.js', '\\u001b[2J', 'a\\u{e0041}'])
    expect(stdout).toContain(shown);
  expect(stdout).not.toContain('hunter2');
});
