import type { Challenge, Credentials } from '../../auth/port.js';
import type { RemoteTarget } from '../../config/spec.js';
import { messageOf } from '../../text/printable.js';
import { cutOff, malformed, notJson, tooLarge } from '../reply.js';
import type { Receiver, Sending } from '../transport.js';
import { limitEvents, limitWhole, startOf } from './body.js';
import { mendEnvelope } from './envelope.js';
import { authFailure, excerptOf, HttpFailure, networkFailure, statusFailure } from './faults.js';
import { Network } from './network.js';

export interface EndpointOptions {
  target: RemoteTarget;
  credentials: Credentials;
  maxMessageBytes: number;
  redact(text: string): string;
  /** The link is about to be lost, or a request to fail, for want of credentials. */
  onChallenge(challenge: Challenge): void;
}

/** What the SDK's HTTP transports fetch through: it adds credentials, bounds bodies and turns refusals into faults. */
export class Endpoint {
  readonly url: URL;
  /** The handshake is over, so a refusal of its terms is no longer part of it. */
  wasGreeted = false;
  private readonly network: Network;
  private hadLogin: boolean | undefined;

  constructor(
    private readonly options: EndpointOptions,
    private readonly receiver: Receiver,
  ) {
    this.url = new URL(options.target.url);
    this.network = new Network(options.target);
  }

  /** Rejects with an `HttpFailure` unless the response is a success or a redirect, which the SDK follows. */
  async fetch(url: string | URL, init: RequestInit, sending?: Sending, hasSession = false): Promise<Response> {
    let { response, challenge } = await this.attempt(url, init, sending);
    const { credentials, redact } = this.options;
    if (challenge && (await passing(() => credentials.renew(challenge as Challenge)))) {
      await startOf(response);
      ({ response, challenge } = await this.attempt(url, init, sending));
    }
    const type = response.headers.get('content-type')?.toLowerCase() ?? '';
    const isPage = response.status === 200 && type.startsWith('text/html');
    if (response.status < 400 && !isPage) return response.ok ? this.bounded(response, type, sending) : response;
    const hadSession = hasSession || new Headers(init.headers).has('mcp-session-id');
    const body = redact(await startOf(response));
    if (!challenge) throw statusFailure(response, body, hadSession, this.wasGreeted && sending !== undefined);
    challenge.body = excerptOf(body);
    throw authFailure(challenge, credentials.explain(challenge));
  }

  /** Ends a request that the SDK's `send` rejected, and the link too if the failure says so. */
  report(error: unknown, id: unknown, sending: Sending | undefined): void {
    const { fault, effect } = this.failureOf(error, sending?.sent ?? false);
    if (effect.challenge) this.options.onChallenge(effect.challenge);
    if (effect.rpcError && sending) this.receiver.message({ id, error: effect.rpcError }, sending);
    else sending?.fail(fault);
    if (effect.lost) this.receiver.lost({ cause: fault.cause, expired: effect.expired }, true);
  }

  close(): Promise<void> {
    return this.network.close();
  }

  private async attempt(url: string | URL, init: RequestInit, sending?: Sending) {
    const own = await passing(() => this.options.credentials.headers());
    const headers = new Headers(own);
    for (const [name, value] of new Headers(init.headers)) headers.set(name, value);
    let sent = false;
    const mark = () => {
      sent = true;
      if (sending) sending.sent = true;
    };
    const response = await this.network.fetch(url, { ...init, headers }, mark).catch((error) => {
      throw networkFailure(error, url, sent);
    });
    if (response.ok) this.noteLogin(own.authorization !== undefined);
    const header = response.headers.get('www-authenticate') ?? undefined;
    const { status } = response;
    if (status !== 401 && !(status === 403 && header?.includes('insufficient_scope'))) return { response };
    if (sending && init.method === 'POST') sending.sent = false;
    return { response, challenge: { status, header, sent: own } as Challenge | undefined };
  }

  private noteLogin(hasLogin: boolean): void {
    if (this.hadLogin === !hasLogin) this.receiver.loginChanged();
    this.hadLogin = hasLogin;
  }

  private bounded(response: Response, type: string, sending?: Sending): Response {
    if (!response.body) return response;
    const { maxMessageBytes } = this.options;
    const limit = type.startsWith('text/event-stream')
      ? limitEvents(maxMessageBytes, (id, isNotification) =>
          sending && !isNotification ? sending.fail(tooLarge(maxMessageBytes)) : this.receiver.oversized(id),
        )
      : limitWhole(maxMessageBytes);
    const limited = new Response(response.body.pipeThrough(limit), response);
    const json = limited.json.bind(limited);
    return Object.assign(limited, { json: () => json().then(mendEnvelope) });
  }

  private failureOf(error: unknown, sent: boolean): HttpFailure {
    if (error instanceof HttpFailure) return error;
    const { name, status } = error as Error & { status?: number };
    if (status !== undefined) {
      const cause = { kind: 'http', message: messageOf(error), httpStatus: status } as const;
      return new HttpFailure({ code: 'http-error', delivery: 'unknown', cause });
    }
    if (!sent) return new HttpFailure(notJson(error));
    // Undici throws a TypeError when a body breaks off. Anything else comes from parsing.
    if (name === 'TypeError') return networkFailure(error, this.url, true);
    return new HttpFailure(malformed(`Its reply is not JSON-RPC (${name === 'SdkError' ? messageOf(error) : name}).`));
  }
}

/** Trouble with getting credentials fails one request, and leaves the link. */
async function passing<Result>(work: () => Promise<Result>): Promise<Result> {
  try {
    return await work();
  } catch (error) {
    throw new HttpFailure({ ...cutOff(false, { kind: 'network', message: messageOf(error) }), resend: false });
  }
}
