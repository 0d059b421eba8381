// The least that a client with a ledger can do over stdio: it writes a call down, sends it and parses the reply.
import { spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, openSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { checked } from './clients.js';
import { sandbox } from './sandbox.js';

export function leastClient({ command, args }) {
  const child = spawn(command, args, { stdio: ['pipe', 'pipe', 'ignore'] });
  const log = openSync(join(sandbox, `${randomUUID()}.jsonl`), 'w');
  const waiting = new Map();
  let lastId = 0;
  let unsent = '';
  createInterface({ input: child.stdout }).on('line', (line) => {
    const { id, result } = JSON.parse(line);
    waiting.get(id)(result);
    waiting.delete(id);
  });
  function flush() {
    writeSync(log, unsent);
    child.stdin.write(unsent);
    unsent = '';
  }
  return {
    async send(call) {
      const id = ++lastId;
      const params = { name: call.tool, arguments: call.args };
      if (unsent === '') process.nextTick(flush);
      unsent += `${JSON.stringify({ jsonrpc: '2.0', id, method: 'tools/call', params })}\n`;
      return checked(call, await new Promise((resolve) => waiting.set(id, resolve)));
    },
    async close() {
      await once(child, 'exit', child.stdin.end());
      closeSync(log);
    },
  };
}
