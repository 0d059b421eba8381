import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { LoginOptions } from '../../contract/options.js';
import { formatDuration, messageOf } from '../../text/printable.js';

const LOGIN_TIMEOUT_MS = 600_000;
const PATH = '/callback';

export interface Callback {
  redirectUri: string;
  /** Sends the person to `url`, and gives the query that comes back, to the listener or by hand. */
  receive(url: string, options: LoginOptions & { signal: AbortSignal }): Promise<URLSearchParams>;
  close(): void;
}

/** Listens on loopback for the redirect that carries `state`. Any other request leaves the login waiting. */
export async function openCallback(state: string, fixedPort?: number): Promise<Callback> {
  const closed = new AbortController();
  let arrive: (query: URLSearchParams) => void;
  const arrived = new Promise<URLSearchParams>((resolve) => {
    arrive = resolve;
  });
  const listener = createServer((request, response) => {
    const url = URL.parse(request.url ?? '', 'http://localhost');
    const isOurs = url?.pathname === PATH && url.searchParams.get('state') === state;
    if (isOurs) response.on('close', () => arrive(url.searchParams));
    response.writeHead(isOurs ? 200 : 400, { 'content-type': 'text/plain', connection: 'close' });
    response.end(
      isOurs ? 'Signalbox has the answer. You can close this tab.' : 'This is not the login that is waiting.',
    );
  });
  await once(listener.listen(fixedPort ?? 0, '127.0.0.1'), 'listening').catch((error) => {
    throw new Error(`The login cannot listen for its callback: ${messageOf(error)}`);
  });
  // A client that was registered for Claude Code has this spelling with its fixed port.
  const host = fixedPort ? 'localhost' : '127.0.0.1';

  return {
    redirectUri: `http://${host}:${(listener.address() as AddressInfo).port}${PATH}`,
    receive: (url, { open, readRedirect, signal }) =>
      new Promise((resolve, reject) => {
        signal.throwIfAborted();
        signal.addEventListener('abort', () => reject(signal.reason), { signal: closed.signal });
        const late = new Error(`Nobody finished the login within ${formatDuration(LOGIN_TIMEOUT_MS)}.`);
        const timer = setTimeout(reject, LOGIN_TIMEOUT_MS, late);
        closed.signal.addEventListener('abort', () => clearTimeout(timer));
        void arrived.then(resolve);
        Promise.resolve(open?.(url)).catch(reject);
        readRedirect?.(closed.signal)
          .then((address) => resolve(queryOf(address, state)))
          .catch(reject);
      }),
    close() {
      closed.abort();
      listener.close().closeAllConnections();
    },
  };
}

function queryOf(address: string, state: string): URLSearchParams {
  const query = URL.parse(address.trim(), 'http://localhost')?.searchParams;
  // The login page's own address has the state too.
  if (query?.get('state') === state && (query.has('code') || query.has('error'))) return query;
  throw new Error('That address is not the answer to this login. Give all of the address that the browser ended at.');
}
