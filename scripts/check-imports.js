// Imports run one way: a folder may use its own layer and those below it.
import { readdirSync, readFileSync } from 'node:fs';
import { posix } from 'node:path';

const LAYERS = [
  ['index', 'cli'],
  ['gateway', 'dashboard', 'model', 'builtins'],
  ['runtime'],
  ['router', 'supervisor'],
  ['registry', 'policy', 'mcp', 'auth', 'pool', 'observe'],
  ['config', 'store', 'process'],
  ['machines', 'workers', 'text'],
];
const IMPORT = /^(?:import|export)( type)?\b(?:[^;'`=]*? from)? '([^']+)';|\bimport\('([^']+)'\)/gm;

const folderOf = (path) => path.replace(/^src\//, '').split(/[/.]/)[0];
const depthOf = (folder) => LAYERS.findIndex((layer) => layer.includes(folder));

function problemOf(file, specifier, isTypeOnly) {
  const from = folderOf(file);
  if (specifier.startsWith('@modelcontextprotocol/sdk') && from !== 'mcp') return 'the 1.x SDK stays inside src/mcp';
  if (!specifier.startsWith('.'))
    return from === 'machines' && specifier !== 'xstate' ? 'a machine does no I/O' : undefined;
  const to = folderOf(posix.join(posix.dirname(file), specifier));
  if (to === from) return undefined;
  if (from === 'workers') return 'a worker imports nothing from src or machines';
  if (from === 'machines')
    return to === 'contract' && isTypeOnly ? undefined : 'a machine takes only types of the contract';
  // The contract is what every layer shares. It names their types, and runs none of their code.
  if (to === 'contract' || (from === 'contract' && isTypeOnly)) return undefined;
  if (depthOf(from) < 0 || depthOf(to) < 0) return `${from} or ${to} has no layer`;
  return depthOf(to) < depthOf(from) ? `${to} stands above ${from}` : undefined;
}

const files = ['src', 'machines', 'workers']
  .flatMap((root) => readdirSync(root, { recursive: true }).map((path) => `${root}/${path.replaceAll('\\', '/')}`))
  .filter((file) => /\.tsx?$/.test(file));
for (const file of files) {
  for (const [, type, path, lazyPath] of readFileSync(file, 'utf8').matchAll(IMPORT)) {
    const problem = problemOf(file, path ?? lazyPath, type !== undefined);
    if (!problem) continue;
    console.error(`${file} imports ${path ?? lazyPath}: ${problem}.`);
    process.exitCode = 1;
  }
}
