import type { ToolEntry } from '../../contract/registry.js';
import { isObject } from '../../text/json.js';

const MAX_FIELD_LENGTH = 4000;

export type Fields = Record<'name' | 'server' | 'description' | 'parameters', string>;

/** The texts that a tool is found by. A server may have sent anything in place of a text. */
export function fieldsOf({ server, definition }: ToolEntry): Fields {
  const { properties } = definition.inputSchema;
  const parameters = Object.entries(isObject(properties) ? properties : {}).flatMap(([name, schema]) =>
    isObject(schema) ? [name, schema.description, ...(Array.isArray(schema.enum) ? schema.enum : [])] : [name],
  );
  return {
    name: joinTexts([definition.name, definition.title ?? definition.annotations?.title]),
    server: joinTexts([server]),
    description: joinTexts([definition.description]),
    parameters: joinTexts(parameters),
  };
}

function joinTexts(values: unknown[]): string {
  return values
    .filter((value) => typeof value === 'string')
    .join(' ')
    .slice(0, MAX_FIELD_LENGTH);
}
