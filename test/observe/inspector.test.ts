import { expect, test } from 'vitest';
import { start } from '../fixtures/harness.js';
import { listedServer } from '../fixtures/listed-server.js';

test.each([
  ['a function', (next) => next],
  ['an observer', (next) => ({ next })],
])("XState's inspector, as %s, sees each server's machine and can serialise it", async (_form, wrap) => {
  const seen = [];
  const inspect = wrap((event) => seen.push(event));
  const secret = { command: 'no-such-command', env: { API_TOKEN: 'very-secret-value' } };
  await start({ mcpServers: { a: listedServer([]), b: secret } }, { inspect }).settled();

  const snapshots = seen.filter(({ type, snapshot }) => type === '@xstate.snapshot' && snapshot.tags);
  const statesOf = (id) =>
    snapshots.filter(({ actorRef }) => actorRef.id === id).flatMap((it) => [...it.snapshot.tags]);
  expect([...new Set(statesOf('a'))]).toEqual(['connecting', 'ready']);
  expect(statesOf('b')).toContain('failed');
  expect(JSON.stringify(snapshots.map(({ snapshot, event }) => [snapshot, event]))).not.toContain('very-secret-value');
});
