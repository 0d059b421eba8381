import { readFile } from 'node:fs/promises';
import { resolve } from 'node:path';
import { parse } from 'jsonc-parser';
import type { LoadOptions, LoadResult } from './exports.js';

export async function load({ file = 'runtime.config.json', cwd = '.' }: LoadOptions): Promise<LoadResult> {
  const config = parse(await readFile(resolve(cwd, file), 'utf8'), [], { allowTrailingComma: true });
  return { config, servers: [], warnings: [] };
}
