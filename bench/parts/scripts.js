import { randomUUID } from 'node:crypto';
import { runScript } from 'mcp-signalbox';
import { library, shopOptions, using } from '../clients.js';
import { importOrders, listOrders, ORDERS_PER_MB, PLAIN } from '../inputs/tools.js';
import { atMost } from '../report.js';
import { bareStdio } from '../servers/launch.js';
import { compareTimes } from '../timing.js';

export async function run() {
  await using([library(bareStdio(shopOptions()))], async ({ runtime, send }) => {
    /** A script that makes the call `times` over, against as many calls from the library. */
    function compare(label, call, { times, most, isDurable }) {
      const code = `for (let made = 0; made < ${times}; made++) await tools.shop.${call.tool}(input)`;
      const fresh = () => (isDurable ? randomUUID() : undefined);
      async function fromScript() {
        const { error } = await runScript(runtime, { code, input: call.args, id: fresh() });
        if (error) throw new Error(error.message);
      }
      async function fromLibrary() {
        for (let made = 0; made < times; made++) await send(call, { key: fresh() });
      }
      return compareTimes(label, fromScript, fromLibrary, { rounds: 7, target: most && atMost(most) });
    }
    await compare('1,000 small calls', PLAIN, { times: 1000 });
    await compare('1 MB of rows into a script, 10 times', listOrders(ORDERS_PER_MB), { times: 10, most: 4 });
    await compare('1 MB of rows out of a script, 10 times', importOrders(ORDERS_PER_MB), { times: 10, most: 4 });
    await compare('1,000 durable writes, against keyed calls', PLAIN, { times: 1000, most: 1.2, isDurable: true });
  });
}
