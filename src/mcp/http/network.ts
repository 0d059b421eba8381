import { existsSync, readFileSync } from 'node:fs';
import { rootCertificates } from 'node:tls';
import { type Dispatcher, EnvHttpProxyAgent, fetch, Pool } from 'undici';
import type { RemoteTarget } from '../../config/spec.js';
import { messageOf } from '../../text/printable.js';
import { LinkError } from '../reply.js';

/** A pool of sockets that honours the proxy variables and a private CA, and has no deadline of its own. */
export class Network {
  private readonly agent: Dispatcher;

  constructor({ caFile }: RemoteTarget) {
    const tls = caFile === undefined ? {} : { ca: [...usualAuthorities(), readAuthorities(caFile)] };
    this.agent = new EnvHttpProxyAgent({
      // As an option of the agent, these would not reach the sockets to a forwarding proxy.
      factory: (origin, options) => new Pool(origin, { ...options, headersTimeout: 0, bodyTimeout: 0 }),
      httpProxy: proxyIn('HTTP_PROXY'),
      httpsProxy: proxyIn('HTTPS_PROXY'),
      // Many proxies allow tunnels only to port 443.
      proxyTunnel: false,
      connect: tls,
      requestTls: tls,
      proxyTls: tls,
    });
  }

  /** `onSent` is called when a socket is about to carry the request. */
  fetch(url: string | URL, init?: RequestInit, onSent?: () => void): Promise<Response> {
    const dispatcher = onSent ? this.agent.compose(marking(onSent)) : this.agent;
    return fetch(url, { ...(init as object), dispatcher }) as Promise<unknown> as Promise<Response>;
  }

  close(): Promise<void> {
    return this.agent.destroy();
  }
}

function marking(onSent: () => void): Dispatcher.DispatcherComposeInterceptor {
  return (dispatch) => (options, handler) => {
    const start = handler.onRequestStart?.bind(handler);
    handler.onRequestStart = (controller, context) => {
      start?.(controller, context);
      if (!controller.aborted) onSent();
    };
    return dispatch(options, handler);
  };
}

/** As with curl, the scheme may be left out. The error does not quote the value, which may hold a password. */
function proxyIn(variable: string): string | undefined {
  const value = (process.env[variable.toLowerCase()] ?? process.env[variable])?.trim();
  if (!value) return value;
  const url = value.includes('://') ? value : `http://${value}`;
  if (URL.canParse(url) && !/%(?![\da-f]{2})/i.test(url)) return url;
  throw new LinkError({ kind: 'network', message: `${variable} is not a URL like http://user:password@host:port.` });
}

/** Naming any authority displaces those that Node trusts by itself. */
function usualAuthorities(): string[] {
  const extra = process.env.NODE_EXTRA_CA_CERTS;
  return extra && existsSync(extra) ? [...rootCertificates, readFileSync(extra, 'utf8')] : [...rootCertificates];
}

function readAuthorities(caFile: string): string {
  try {
    const pem = readFileSync(caFile, 'utf8');
    if (!pem.includes('CERTIFICATE-----')) throw new Error(`${caFile} holds no PEM certificate.`);
    return pem;
  } catch (error) {
    throw new LinkError({ kind: 'network', message: `Its caFile cannot be read: ${messageOf(error)}` });
  }
}
