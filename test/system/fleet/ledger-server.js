// Writes every call that it runs to a file that all of its copies share. Arguments: the era and a folder.
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { serve, text } from '../../fixtures/gateway/wire.js';

const at = (name) => join(process.argv[3], name);

serve({
  tools: {
    enter: {
      /** Takes `ms`, or lasts until there is a file named `until`. */
      async run({ id, ms = 0, until }) {
        appendFileSync(at('ledger'), `${JSON.stringify({ id, server: process.pid, gateway: process.ppid })}\n`);
        await sleep(ms);
        while (until && !existsSync(at(until))) await sleep(20);
        return text(id);
      },
    },
    shifty: { description: readFileSync(at('description'), 'utf8'), run: () => text('shifty ran') },
    quit: { run: () => process.exit() },
  },
});
