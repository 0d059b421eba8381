// The ways to a server. Each gives `send(call)`, which throws unless the right result came, and `close()`.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StdioClientTransport } from '@modelcontextprotocol/sdk/client/stdio.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { createRuntime } from 'mcp-signalbox';
import { CLI, urlOf } from './gateway/programs.js';
import { TOOLS } from './inputs/tools.js';
import { sandbox } from './sandbox.js';

// The SDK's HTTP client leaves a listener behind with each call, and printing Node's warnings of that would slow it.
process.removeAllListeners('warning');

export const TOKEN = 'bench-client-token';
/** The default would refuse a call but for a rule. */
const PERMISSIONS = { deny: ['mcp__shop__delete_*'], ask: ['mcp__shop__write_*'], allow: ['mcp__shop__*'] };

export function writeJson(value) {
  const file = join(sandbox, `${randomUUID()}.json`);
  writeFileSync(file, JSON.stringify(value));
  return file;
}

/** The options of a bare server that has the tools of `inputs/tools.js`, and `more`. */
export const shopOptions = (more = []) => ({ toolsFile: writeJson([...TOOLS, ...more]) });

export const configOf = (server, more) => ({ mcpServers: { shop: server }, permissions: PERMISSIONS, ...more });

export function library(server, config, options) {
  const runtime = createRuntime(configOf(server, config), options);
  return {
    runtime,
    async send(call, callOptions) {
      const { result, error, warnings } = await runtime.call(`mcp__shop__${call.tool}`, call.args, callOptions);
      if (error || warnings?.length > 0) throw new Error(error?.message ?? warnings[0]);
      return checked(call, result);
    },
    close: () => runtime.close(),
  };
}

/** The baseline does the least that gets an answer: it lists no tools, checks no schema and asks no permission. */
export async function sdk(server, prefix = '') {
  const client = new Client({ name: 'bench', version: '1.0.0' });
  await client.connect(
    server.url
      ? new StreamableHTTPClientTransport(new URL(server.url), { requestInit: { headers: server.headers } })
      : new StdioClientTransport({ ...server, env: process.env, stderr: 'ignore' }),
  );
  return {
    send: async (call) => checked(call, await client.callTool({ name: prefix + call.tool, arguments: call.args })),
    close: () => client.close(),
  };
}

/** The SDK's client, through `signalbox serve` on stdio. */
export function stdioGateway(file, ...flags) {
  return sdk({ command: process.execPath, args: [CLI, 'serve', '--config', file, ...flags] }, 'shop__');
}

/** Starts a Node program that says where it listens, and has `connect` make the client. */
export async function listening(args, connect) {
  const env = { ...process.env, SIGNALBOX_TOKEN: TOKEN };
  const child = spawn(process.execPath, args, { env, stdio: ['ignore', 'ignore', 'pipe'] });
  const exited = once(child, 'exit');
  process.once('exit', () => child.kill());
  const client = await connect({ url: `${await urlOf(child)}/mcp`, headers: { authorization: `Bearer ${TOKEN}` } });
  return { send: client.send, close: () => client.close().finally(() => child.kill() && exited) };
}

export function httpGateway(file, connect = sdk) {
  return listening([CLI, 'serve', '--http', '127.0.0.1:0', '--config', file], (server) => connect(server, 'shop__'));
}

/** Closes the clients after `work`, which gets them. */
export async function using(opening, work) {
  const clients = await Promise.all(opening);
  try {
    await work(...clients);
  } finally {
    await Promise.all(clients.map((client) => client.close()));
  }
}

export function checked(call, result) {
  const { text } = result.content[0];
  if (result.isError || text !== (call.text ?? text)) throw new Error(`${call.tool} gave the wrong result: ${text}`);
  return result;
}
