// The last part of `npm run demo`: this folder's worker, on a copy of its config, is killed in the middle of a refund.
import assert from 'node:assert/strict';
import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { appendFileSync, copyFileSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const SIGNALBOX = here('../../dist/bundle/signalbox.js');
const ORDERS = ['A1', 'A2', 'A3'];

export async function killAWorker(folder, { heading, say }) {
  const env = { ...process.env, SIGNALBOX_STATE_DIR: join(folder, 'state'), ALERT_URL: '' };
  const config = copyConfigTo(folder);
  const commandLine = (...words) => [SIGNALBOX, ...words, '--config', config];
  const ask = async (...words) =>
    JSON.parse((await promisify(execFile)(process.execPath, commandLine(...words, '--json'), { env })).stdout);
  const work = () => spawn(process.execPath, commandLine('work'), { env, stdio: 'ignore' });
  const mail = (order) => appendFileSync(join(folder, 'mail.jsonl'), `{"from":"a@example.com","order":"${order}"}\n`);
  const books = (file) => readFileSync(join(folder, file), { encoding: 'utf8', flag: 'a+' }).match(/A\d/g) ?? [];
  const requests = (count) =>
    until(
      async () => (await ask('approvals')).approvals,
      (all) => all.length === count,
    );

  writeFileSync(join(folder, 'slow-bank'), '');
  let worker = work();
  try {
    heading('5. Events wake a worker, and a run that needs approval steps aside');
    await until(
      // It exits with 1 while the server is still connecting.
      () => ask('status').catch(({ stdout }) => JSON.parse(stdout)),
      ({ triggers }) => triggers.returns.state === 'listening',
    );
    ORDERS.slice(0, 2).forEach(mail);
    const [first] = await requests(2);
    say('Two mails have come, and both refunds wait for a person');

    heading('6. The worker is killed in mid-write');
    await ask('approvals', 'allow', first.id);
    await until(
      () => books('refunds.txt'),
      ({ length }) => length === 1,
    );
    say(`The shop has paid ${first.args.order}, and has not answered yet. Killing the worker, process ${worker.pid}`);
    worker.kill('SIGKILL');
    await once(worker, 'exit');
    rmSync(join(folder, 'slow-bank'));
    mail(ORDERS[2]);
    assert.equal((await ask('resolve')).calls.length, 1);
    say('One call may have run, and a third mail comes while nothing listens');

    heading('7. Another worker takes over, and the books come out right');
    worker = work();
    for (const { id } of await requests(2)) await ask('approvals', 'allow', id);
    await until(
      () => books('replies.txt'),
      ({ length }) => length >= ORDERS.length,
    );
    const [refunds, replies] = ['refunds.txt', 'replies.txt'].map((file) => books(file).sort());
    assert.deepEqual([refunds, replies, (await ask('resolve')).calls], [ORDERS, ORDERS, []]);
    say('was-refunded.ts found that the first refund had been made, so it was not sent again');
    say(`Refunds: ${refunds.join(', ')}. Replies: ${replies.join(', ')}.`);
  } finally {
    if (worker.kill('SIGINT')) await once(worker, 'exit');
  }
}

function copyConfigTo(folder) {
  const config = JSON.parse(readFileSync(here('runtime.config.json'), 'utf8'));
  Object.assign(config.mcpServers.shop, { command: process.execPath, args: [here('shop.js')] });
  for (const script of ['refund.ts', 'was-refunded.ts']) copyFileSync(here(script), join(folder, script));
  writeFileSync(join(folder, 'runtime.config.json'), JSON.stringify(config));
  return join(folder, 'runtime.config.json');
}

async function until(read, isThere) {
  for (const giveUpAt = Date.now() + 60_000; Date.now() < giveUpAt; await sleep(100)) {
    const value = await read();
    if (isThere(value)) return value;
  }
  assert.fail(`It never came true: ${isThere}`);
}
