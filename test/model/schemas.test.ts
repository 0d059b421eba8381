import { Ajv2020 } from 'ajv/dist/2020.js';
import fc from 'fast-check';
import { createToolset } from 'mcp-signalbox';
import { describe, expect, test } from 'vitest';
import { start } from '../fixtures/harness.js';
import { listedServer } from '../fixtures/listed-server.js';
import { callOf, PROVIDERS, readResult, refusalsOf, unwrap } from '../fixtures/provider-rules.js';
import { brokenSchemas, inOfferedShape, schemasWithArguments } from '../fixtures/schemas.js';

async function serve(schemas) {
  const tools = schemas.map((inputSchema, index) => ({ name: `t${index}`, inputSchema }));
  const runtime = start({ mcpServers: { s: listedServer(tools) } });
  await runtime.settled();
  return runtime;
}

const schemaIn = (tools, index) => tools.map(unwrap).find(({ name }) => name === `mcp__s__t${index}`).schema;

async function convert(provider, schema) {
  const tools = createToolset(await serve([{ type: 'object', ...schema }]), { provider }).tools();
  expect(refusalsOf(provider, tools)).toEqual([]);
  return schemaIn(tools, 0);
}

describe.each(PROVIDERS)('%s', (provider) => {
  test('generated schemas are accepted, and a call in the converted shape arrives in the original one', async () => {
    const cases = fc.sample(schemasWithArguments, { seed: 5, numRuns: 100 });
    const toolset = createToolset(await serve(cases.map(({ schema }) => schema)), { provider });
    const tools = toolset.tools();
    expect(refusalsOf(provider, tools)).toEqual([]);
    const ajv = new Ajv2020({ strict: false, validateFormats: false, code: { optimize: false } });
    for (const [index, { schema, args }] of cases.entries()) {
      const offered = schemaIn(tools, index);
      const sent = inOfferedShape(args, offered);
      expect(ajv.validate(offered, sent), JSON.stringify({ schema, offered, sent })).toBe(true);
      const { text } = readResult(await toolset.dispatch(callOf(provider, `mcp__s__t${index}`, sent)));
      expect(text.split('\n')[0], JSON.stringify(schema)).toBe(JSON.stringify(args));
    }
  });

  test('schemas with any value under any keyword are accepted', async () => {
    const runtime = await serve(fc.sample(brokenSchemas, { seed: 5, numRuns: 600 }));
    const tools = createToolset(runtime, { provider, defer: false }).tools();
    expect(tools.length).toBeGreaterThan(500);
    expect(tools.flatMap((tool) => refusalsOf(provider, [tool]))).toEqual([]);
  });

  test('a plain schema is left as it is, parameters that are named like keywords too', async () => {
    const properties = {
      pattern: { type: 'string', description: '(?=x)' },
      type: { type: 'string', enum: ['a', 'b'], default: 'a' },
      const: { type: 'integer', minimum: 1 },
      properties: { type: 'object', properties: { oneOf: { type: 'array', items: { type: 'number' } } } },
    };
    const schema = { type: 'object', properties, required: ['pattern'] };
    expect(await convert(provider, schema)).toEqual(schema);
  });

  test('branches at the root become one object that says which parameters go together', async () => {
    const branch = (kind, key) => ({
      properties: { kind: { const: kind }, [key]: { type: 'string' } },
      required: ['kind', key],
    });
    const schema = await convert(provider, {
      oneOf: [{ $ref: '#/$defs/byId' }, branch('b', 'path')],
      $defs: { byId: branch('a', 'id') },
    });
    expect(Object.keys(schema.properties)).toEqual(['kind', 'id', 'path']);
    expect(schema.required).toEqual(['kind']);
    expect(schema.description).toContain('(kind = "a", id) or (kind = "b", path)');
  });

  test('references that double at each of 40 levels do not blow up', async () => {
    const next = (level) => ({ $ref: `#/$defs/d${level + 1}` });
    for (const double of [(to) => ({ properties: { a: to, b: { ...to } } }), (to) => ({ allOf: [to, { ...to }] })]) {
      const $defs = Object.fromEntries(Array.from({ length: 40 }, (_, level) => [`d${level}`, double(next(level))]));
      expect(JSON.stringify(await convert(provider, { ...next(-1), $defs })).length).toBeLessThan(300_000);
    }
  });
});

test('a constraint that the provider refuses moves into the description, and is still enforced', async () => {
  const schema = { type: 'object', properties: { code: { type: 'string', description: 'Code.', pattern: '^(?!x)' } } };
  expect(await convert('anthropic', schema)).toEqual(schema);
  const toolset = createToolset(await serve([schema]), { provider: 'openai' });
  expect(schemaIn(toolset.tools(), 0).properties.code).toEqual({
    type: 'string',
    description: 'Code. (pattern: "^(?!x)")',
  });
  const result = await toolset.dispatch(callOf('openai', 'mcp__s__t0', { code: 'x' }));
  expect(readResult(result)).toMatchObject({ isError: true, text: expect.stringContaining('code') });
});

test('older drafts are respelled', async () => {
  const { properties } = await convert('anthropic', {
    $schema: 'http://json-schema.org/draft-04/schema#',
    properties: {
      n: { type: 'number', minimum: 0, exclusiveMinimum: true, maximum: 9, exclusiveMaximum: false },
      pair: { type: 'array', items: [{ type: 'string' }, { type: 'number' }] },
    },
  });
  expect(properties).toEqual({
    n: { type: 'number', exclusiveMinimum: 0, maximum: 9 },
    pair: { type: 'array', prefixItems: [{ type: 'string' }, { type: 'number' }] },
  });
});

test('a recursive schema keeps its reference, but is unrolled once for Gemini', async () => {
  const node = { type: 'object', properties: { children: { type: 'array', items: { $ref: '#/definitions/node' } } } };
  const schema = { properties: { tree: { $ref: '#/definitions/node' } }, definitions: { node } };
  const kept = await convert('openai', schema);
  expect(kept.properties.tree).toEqual({ $ref: '#/$defs/node' });
  expect(kept.$defs.node.properties.children.items).toEqual({ $ref: '#/$defs/node' });
  expect((await convert('gemini', schema)).properties.tree.properties.children.items).toEqual({
    type: 'object',
    description: expect.stringContaining('same shape'),
  });
});

test('Gemini gets enum, anyOf and single types', async () => {
  const { properties } = await convert('gemini', {
    properties: {
      mode: { oneOf: [{ const: 'a' }, { const: 'b' }] },
      size: { type: ['integer', 'null'], exclusiveMinimum: 0 },
      both: { allOf: [{ type: 'string' }, { maxLength: 3 }] },
    },
  });
  expect(properties).toEqual({
    mode: { anyOf: [{ enum: ['a'] }, { enum: ['b'] }] },
    size: { anyOf: [{ type: 'integer' }, { type: 'null' }], description: '(exclusiveMinimum: 0)' },
    both: { type: 'string', maxLength: 3 },
  });
});

test('keys that differ only in illegal characters stay apart, and data that looks like one is left alone', async () => {
  const properties = { 'a-b': { type: 'number' }, 'a.b': { type: 'number' }, a_b: { type: 'object' } };
  const toolset = createToolset(await serve([{ type: 'object', properties }]), { provider: 'gemini' });
  const [dashed, dotted, plain] = Object.keys(schemaIn(toolset.tools(), 0).properties);
  const args = { [dashed]: 1, [dotted]: 2, [plain]: { a_b: 3 } };
  const { text } = readResult(await toolset.dispatch(callOf('gemini', 'mcp__s__t0', args)));
  expect(JSON.parse(text)).toEqual({ 'a-b': 1, 'a.b': 2, a_b: { a_b: 3 } });
});

test('a substitute key is put back also in an object that the model sends as text', async () => {
  const query = { type: 'object', properties: { $top: { type: 'integer' } } };
  const toolset = createToolset(await serve([{ type: 'object', properties: { query } }]), { provider: 'anthropic' });
  const [key] = Object.keys(schemaIn(toolset.tools(), 0).properties.query.properties);
  const call = callOf('anthropic', 'mcp__s__t0', { query: JSON.stringify({ [key]: 3 }) });
  expect(JSON.parse(readResult(await toolset.dispatch(call)).text)).toEqual({ query: { $top: 3 } });
});
