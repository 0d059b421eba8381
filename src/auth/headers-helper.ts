import { spawn } from 'node:child_process';
import { validateHeaderName, validateHeaderValue } from 'node:http';
import { isObject } from '../text/json.js';
import { formatDuration, messageOf, printable } from '../text/printable.js';
import type { CredentialsContext } from './port.js';

const TIMEOUT_MS = 10_000;
const MAX_OUTPUT_BYTES = 65_536;
const STDERR_TAIL = 2000;

/** Runs the shell command, which prints headers as a JSON object. No error quotes what it printed. */
export async function runHeadersHelper(
  command: string,
  { server, target, keepSecret }: CredentialsContext,
  signal: AbortSignal,
): Promise<Record<string, string>> {
  // Helpers that were written for Claude Code read these two.
  const env = { ...process.env, CLAUDE_CODE_MCP_SERVER_NAME: server, CLAUDE_CODE_MCP_SERVER_URL: target.url };
  try {
    const headers = parseHeaders(await outputOf(command, env, signal));
    // A server may quote a credential with or without its scheme.
    for (const value of Object.values(headers)) keepSecret(value.replace(/^(Bearer|Basic|Token) +/i, ''));
    return headers;
  } catch (error) {
    throw new Error(`The headersHelper command ${messageOf(error)}`);
  }
}

function parseHeaders(output: string): Record<string, string> {
  let headers: unknown;
  try {
    headers = JSON.parse(output);
  } catch {}
  if (!isObject(headers)) throw new Error('must print one JSON object, such as {"Authorization": "Bearer ..."}.');
  for (const [index, [name, value]] of Object.entries(headers).entries()) {
    try {
      validateHeaderName(name);
    } catch {
      throw new Error(`printed an illegal header name, in place ${index + 1}.`);
    }
    if (typeof value !== 'string') throw new Error(`printed a value for ${name} that is not a string.`);
    try {
      validateHeaderValue(name, value);
    } catch {
      throw new Error(`printed a value for ${name} with a line break or another character that no header may hold.`);
    }
  }
  return headers as Record<string, string>;
}

function outputOf(command: string, env: NodeJS.ProcessEnv, signal: AbortSignal): Promise<string> {
  signal.throwIfAborted();
  const hasGroup = process.platform !== 'win32';
  const child = spawn(command, { shell: true, env, detached: hasGroup, stdio: ['ignore', 'pipe', 'pipe'] });
  const ended = new AbortController();
  let output = Buffer.alloc(0);
  let stderr = '';

  return new Promise<string>((resolve, reject) => {
    function stop(reason: string): void {
      reject(new Error(reason));
      child.stdout.destroy();
      child.stderr.destroy();
      try {
        if (child.pid) process.kill(hasGroup ? -child.pid : child.pid, 'SIGKILL');
      } catch {}
    }
    const timer = setTimeout(stop, TIMEOUT_MS, `did not finish within ${formatDuration(TIMEOUT_MS)}.`);
    ended.signal.addEventListener('abort', () => clearTimeout(timer));
    signal.addEventListener('abort', () => stop('was stopped.'), { signal: ended.signal });
    child.stdout.on('data', (chunk: Buffer) => {
      output = Buffer.concat([output, chunk]);
      if (output.length > MAX_OUTPUT_BYTES) stop(`printed more than ${MAX_OUTPUT_BYTES} bytes.`);
    });
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      stderr = (stderr + text).slice(-STDERR_TAIL);
    });
    child.on('error', (error) => stop(`could not start: ${error.message}`));
    child.on('close', (code, killedBy) => {
      if (code === 0) return resolve(new TextDecoder().decode(output));
      const lastLine = printable(stderr.trim().split('\n').at(-1) ?? '');
      reject(new Error(`ended with ${killedBy ?? `exit code ${code}`}${lastLine ? `: ${lastLine}` : '.'}`));
    });
  }).finally(() => ended.abort());
}
