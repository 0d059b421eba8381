import { once } from 'node:events';
import { createServer } from 'node:net';

// Below the ports that the system hands out, so that nothing takes one while its program restarts.
const FIRST = 15_000;
const COUNT = 15_000;

let next = Math.floor(Math.random() * COUNT);

/** A loopback port for a program that must come back at the same address. */
export async function freePort() {
  for (;;) {
    const port = FIRST + (next++ % COUNT);
    const server = createServer().listen(port, '127.0.0.1');
    const isFree = await once(server, 'listening').catch(() => false);
    await new Promise((resolve) => server.close(resolve));
    if (isFree) return port;
  }
}
