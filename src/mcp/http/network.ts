import { readFileSync } from 'node:fs';
import { rootCertificates } from 'node:tls';
import { type Dispatcher, EnvHttpProxyAgent, fetch } from 'undici';
import type { RemoteTarget } from '../../config/spec.js';
import { messageOf } from '../../text/printable.js';
import { LinkError } from '../reply.js';

/** A pool of sockets that honours the proxy variables and a private CA, and has no deadline of its own. */
export class Network {
  private readonly agent: Dispatcher;

  constructor({ caFile }: RemoteTarget) {
    const tls = caFile === undefined ? {} : { ca: [...rootCertificates, readAuthorities(caFile)] };
    this.agent = new EnvHttpProxyAgent({
      headersTimeout: 0,
      bodyTimeout: 0,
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

function readAuthorities(caFile: string): string {
  try {
    return readFileSync(caFile, 'utf8');
  } catch (error) {
    throw new LinkError({ kind: 'network', message: `Its caFile cannot be read: ${messageOf(error)}` });
  }
}
