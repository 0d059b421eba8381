import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

/** Runs a script of this folder in a fresh process, and gives the JSON that it prints. */
export async function runHost(script, input, nodeFlags = ['--expose-gc']) {
  const args = [...nodeFlags, fileURLToPath(new URL(script, import.meta.url)), JSON.stringify(input)];
  const { stdout } = await promisify(execFile)(process.execPath, args, { timeout: 300_000 });
  return JSON.parse(stdout);
}
