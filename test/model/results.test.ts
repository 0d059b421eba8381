import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createToolset } from 'mcp-signalbox';
import { describe, expect, test } from 'vitest';
import { recordEvents, start, tempDir } from '../fixtures/harness.js';
import { listedServer, textResult } from '../fixtures/listed-server.js';
import { callOf, PROVIDERS, readResult } from '../fixtures/provider-rules.js';

const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNkYPhfDwAChwGA60e6kgAAAABJRU5ErkJggg==';
const base64 = (text) => Buffer.from(text).toString('base64');
const image = (data, mimeType = 'image/png') => ({ type: 'image', data, mimeType });
const handleIn = (text) => JSON.parse(text.match(/read_result with (\{.*\})/)[1]);

const startEcho = (config, options) =>
  start({ mcpServers: { s: listedServer([{ name: 'give', run: (result) => result }]) }, ...config }, options);

function caller(view, { provider = 'anthropic', ...options } = {}) {
  const toolset = createToolset(view, { provider, ...options });
  const call = async (name, args) => readResult(await toolset.dispatch(callOf(provider, name, args)));
  return { call, give: (result) => call('mcp__s__give', result) };
}

describe.each(PROVIDERS)('%s', (provider) => {
  test('a result, a tool error and a refused call each come back under the id of the call', async () => {
    const { call, give } = caller(startEcho(), { provider });
    expect(await give(textResult('fine'))).toEqual({ id: 'call_1', text: 'fine', isError: false, images: [] });
    expect(await give({ ...textResult('no such row'), isError: true })).toMatchObject({
      text: expect.stringMatching(/^(Error: )?no such row$/),
      isError: true,
    });
    expect(await call('mcp__s__giv')).toMatchObject({ text: expect.stringContaining('mcp__s__give'), isError: true });
  });

  test('an image goes where the provider takes one, under the type of its bytes', async () => {
    const { text, images } = await caller(startEcho(), { provider }).give({ content: [image(PNG, 'image/jpeg')] });
    expect(images).toEqual(provider === 'openai' ? [] : [{ type: 'image/png', data: PNG }]);
    expect(text).toContain(provider === 'openai' ? 'left out' : 'attached');
  });

  test('what a provider would refuse is named and left out', async () => {
    const content = [
      image(base64('<svg/>'), 'image/svg+xml'),
      image(base64('not an image')),
      { type: 'audio', data: base64('wave'), mimeType: 'audio/wav' },
      { type: 'resource', resource: { uri: 'a://zip', blob: base64('PK'), mimeType: 'application/zip' } },
    ];
    const { text, images } = await caller(startEcho(), { provider }).give({ content });
    expect(images).toEqual([]);
    expect(text).toMatch(/^<svg\/>\n.*image\/png.*left out.*\n.*audio\/wav.*left out.*\n.*a:\/\/zip.*\n.*2 bytes/);
  });
});

test('images are left out if too large, too many, part of an error, or unwanted', async () => {
  const runtime = startEcho();
  const { give } = caller(runtime);
  const tall = Buffer.from(PNG, 'base64');
  tall.writeUInt32BE(9000, 20);
  expect(await give({ content: [image(base64(tall))] })).toMatchObject({
    images: [],
    text: expect.stringContaining('too large'),
  });
  expect((await give({ content: Array(30).fill(image(PNG)) })).images).toHaveLength(8);
  expect((await give({ content: [image(PNG)], isError: true })).images).toEqual([]);
  expect((await caller(runtime, { images: false }).give({ content: [image(PNG)] })).images).toEqual([]);
});

test('a resource is shown whatever stands in the fields that it does not use', async () => {
  const { give } = caller(startEcho());
  const textOf = async (fields) =>
    (await give({ content: [{ type: 'resource', resource: { uri: 'a://b', ...fields } }] })).text;
  expect(await textOf({ text: 'words', blob: null, mimeType: null })).toBe('[Resource a://b]\nwords');
  expect(await textOf({ text: null, blob: base64('words'), mimeType: 'text/plain' })).toBe('[Resource a://b]\nwords');
  expect(await textOf({ blob: base64('PK'), mimeType: 5 })).toContain('2 bytes');
});

test('structured content is kept beside the text unless it is a copy', async () => {
  const { give } = caller(startEcho());
  const textOf = async (text, structuredContent) => (await give({ ...textResult(text), structuredContent })).text;
  expect(await textOf('Found one.', { id: 1 })).toBe('Found one.\n{"id":1}');
  expect(await textOf('{ "b": 2, "a": 1 }', { a: 1, b: 2 })).toBe('{ "b": 2, "a": 1 }');
  expect(await textOf('plain', { result: 'plain' })).toBe('plain');
  expect((await give({ content: [], structuredContent: { a: [] } })).text).toBe('{"a":[]}');
});

test('a blank result and a lone surrogate, which providers refuse, are mended', async () => {
  const { give } = caller(startEcho());
  expect((await give(textResult(' '))).text).toContain('no output');
  expect((await give(textResult('a\ud83d 😀'))).text).toBe('a\ufffd 😀');
});

test('a warning reaches the model even when the result is cut', async () => {
  const outputSchema = { type: 'object', required: ['id'] };
  const run = () => ({ ...textResult('x'.repeat(200_000)), structuredContent: {} });
  const runtime = start({ mcpServers: { s: listedServer([{ name: 'give', outputSchema, run }]) } });
  const { text } = await caller(runtime).give({});
  expect(text.length).toBeLessThan(101_000);
  expect(text).toMatch(/\[Cut at character \d+ of 200003\..*\n\[Warning: /);
});

test('the pages of a cut result are within the budget and add up to the whole', async () => {
  const { call, give } = caller(startEcho({ maxResultTokens: 1000 }));
  const whole = Array.from({ length: 1500 }, (_, line) => `${line} 漢😀`).join('\n');
  const pages = [(await give(textResult(whole))).text];
  while (pages.at(-1).includes('[Cut')) pages.push((await call('read_result', handleIn(pages.at(-1)))).text);
  expect(pages.length).toBeGreaterThan(3);
  expect(Math.max(...pages.map((page) => Buffer.byteLength(page)))).toBeLessThanOrEqual(4000);
  expect(pages.map((page) => page.replace(/\n\[Cut.*$/, '')).join('')).toBe(whole);
  expect(await call('read_result', { ...handleIn(pages[0]), offset: 1e6 })).toMatchObject({ isError: true });
});

test('a handle opens for its own view and caller alone, and outlasts the runtime', async () => {
  const runtime = startEcho({ maxResultTokens: 1000 });
  const view = runtime.view({});
  const keep = async (...owner) => handleIn((await caller(...owner).give(textResult('x'.repeat(5000)))).text);
  const opens = async (handle, ...owner) => !(await caller(...owner).call('read_result', handle)).isError;
  const [ofAnn, ofView] = [await keep(runtime, { caller: 'ann' }), await keep(view)];
  expect(await opens(ofAnn, startEcho(), { caller: 'ann' })).toBe(true);
  expect(await opens(ofAnn, runtime, { caller: 'bob' })).toBe(false);
  expect(await opens(ofAnn, view, { caller: 'ann' })).toBe(false);
  expect(await opens(ofView, view)).toBe(true);
  expect(await opens(ofView, runtime.view({}))).toBe(false);
  expect(await opens(ofView, runtime)).toBe(false);
});

test('if the store fails, the model still gets the start of a long result', async () => {
  const stateDir = join(tempDir(), 'file');
  writeFileSync(stateDir, '');
  const runtime = startEcho({ maxResultTokens: 1000 }, { stateDir });
  const warnings = recordEvents(runtime, 'warning');
  const { text, isError } = await caller(runtime).give(textResult('x'.repeat(5000)));
  expect({ isError, text }).toEqual({ isError: false, text: expect.stringMatching(/^x{3000,}\n.*could not be kept/) });
  expect(warnings.map(({ message }) => message).join()).toContain('could not be stored');
});
