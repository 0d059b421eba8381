import { expect, test } from 'vitest';
import { referenceServer, start, tempDir, until } from '../fixtures/harness.js';

const PAGE = 'http://127.0.0.1/never-opened';

/** Each tool's arguments, and what its result must hold. */
const CALLS = [
  ['echo', { message: 'All aboard' }, 'All aboard'],
  ['get-annotated-message', { messageType: 'success', includeImage: true }, '"audience"'],
  ['get-env', {}, 'PATH'],
  ['get-resource-links', { count: 2 }, 'resource_link'],
  ['get-resource-reference', { resourceType: 'Blob', resourceId: 2 }, '"blob"'],
  ['get-roots-list', {}, 'roots-'],
  ['get-structured-content', { location: 'Chicago' }, '"structuredContent":{"temperature"'],
  ['get-sum', { a: 20, b: 22 }, '42'],
  ['get-tiny-image', {}, 'image/png'],
  ['gzip-file-as-resource', { data: 'data:text/plain,timetable', outputType: 'resource' }, 'application/gzip'],
  ['simulate-research-query', { topic: 'signals', ambiguous: true }, 'signals (historical)'],
  ['toggle-simulated-logging', {}, 'Started'],
  ['toggle-subscriber-updates', {}, 'Started'],
  ['trigger-elicitation-request', {}, 'Ada Lovelace'],
  ['trigger-elicitation-request-async', {}, /COMPLETED.*Ada Lovelace/],
  ['trigger-long-running-operation', { duration: 0.1, steps: 2 }, 'completed'],
  ['trigger-sampling-request', { prompt: 'Next train?' }, 'At noon.'],
  ['trigger-sampling-request-async', { prompt: 'Next train?' }, /COMPLETED.*At noon/],
  ['trigger-url-elicitation', { url: PAGE }, 'User completed'],
];

async function elicit({ params }) {
  if (params.mode === 'url') return { action: 'accept' };
  const isResearch = 'interpretation' in params.requestedSchema.properties;
  return { action: 'accept', content: isResearch ? { interpretation: 'historical' } : { name: 'Ada Lovelace' } };
}

test('every tool of the reference server works', async () => {
  const runtime = start(
    { mcpServers: { all: { ...referenceServer('everything'), roots: [tempDir('roots-')] } } },
    { elicit, sample: async () => ({ role: 'assistant', model: 'test', content: { type: 'text', text: 'At noon.' } }) },
  );
  const { tools } = await until(runtime, (registry) => registry.tools.some(({ name }) => name.endsWith('-query')));
  const offered = tools.filter(({ server }) => server === 'all').map(({ definition }) => definition.name);
  expect(new Set(offered)).toEqual(new Set(CALLS.map(([name]) => name)));

  await Promise.all(
    CALLS.map(async ([name, args, expected]) => {
      const outcome = await runtime.call(`mcp__all__${name}`, args);
      expect.soft(outcome.error, name).toBeUndefined();
      expect.soft(JSON.stringify(outcome.result ?? null), name).toMatch(expected);
    }),
  );
});
