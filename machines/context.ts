import type { Catalogue } from '../src/contract/catalogue.js';
import type { Cause } from '../src/contract/registry.js';
import { restartDelay, retryAfterDelay, STABLE_UPTIME_MS } from './backoff.js';
import type { Listing, Loss, Ports } from './ports.js';

const FUTILE_LINKS_FORGIVEN = 3;

export interface Context {
  ports: Ports;
  /** Present for as long as the server's tools are listed. */
  catalogue?: Catalogue;
  pid?: number;
  cause?: Cause;
  /** The first attempt has ended. */
  attempted: boolean;
  /** A call or a person asked for this lazy server. */
  wanted: boolean;
  /** A probe is unanswered, so new calls wait. */
  silent: boolean;
  /** New credentials have yet to be accepted. */
  justAuthenticated: boolean;

  connections: number;
  openedAt: number;
  connectedAt?: number;
  failures: number;
  connectTimeouts: number;
  retryAt?: number;
  /** The end of `Retry-After`. */
  barredUntil: number;
  /** A call has brought an attempt forward in this backoff step. */
  hastened: boolean;
  /** Links in a row that were lost soon, with no call answered. */
  futileLinks: number;

  /** A change was announced after the last listing began. */
  dirty: boolean;
  listedAt: number;
  listFailure?: string;
  listFailures: number;
  fruitlessListings: number;
}

export const FRESH_START = {
  cause: undefined,
  justAuthenticated: false,
  failures: 0,
  barredUntil: 0,
  hastened: false,
  futileLinks: 0,
} satisfies Partial<Context>;

export function initialContext(ports: Ports): Context {
  return {
    ...FRESH_START,
    ports,
    attempted: false,
    wanted: false,
    silent: false,
    connections: 0,
    openedAt: 0,
    connectTimeouts: 0,
    dirty: false,
    listedAt: 0,
    listFailures: 0,
    fruitlessListings: 0,
  };
}

export function afterConnecting(context: Context, listing: Listing): Partial<Context> {
  const neededLonger = context.ports.now() - context.openedAt >= context.ports.plan().connectTimeoutMs;
  return {
    ...afterListing(context, listing),
    connectTimeouts: neededLonger ? context.connectTimeouts : 0,
    cause: undefined,
    attempted: true,
    justAuthenticated: false,
    connectedAt: context.ports.now(),
    fruitlessListings: 0,
  };
}

export function afterListing(context: Context, { catalogue, failure }: Partial<Listing>): Partial<Context> {
  return {
    catalogue: catalogue ?? context.catalogue,
    listedAt: context.ports.now(),
    listFailure: failure,
    listFailures: failure === undefined ? 0 : context.listFailures + 1,
    fruitlessListings: catalogue === context.catalogue ? context.fruitlessListings + 1 : 0,
  };
}

export function afterLoss(context: Context, { cause, served }: Loss): Partial<Context> {
  const wasStable = context.connectedAt !== undefined && context.ports.now() - context.connectedAt >= STABLE_UPTIME_MS;
  return {
    cause,
    connectedAt: undefined,
    failures: wasStable ? 0 : context.failures,
    // Without this, steady calls would spin a server that dies right after each handshake.
    hastened: context.hastened && !wasStable && !served,
    futileLinks: wasStable || served ? 0 : context.futileLinks + 1,
  };
}

/** A server that forgets every session as soon as it is made needs a backoff like any other. */
export function mayRenewAtOnce(context: Context, loss: Loss): boolean {
  return loss.expired === true && (afterLoss(context, loss).futileLinks ?? 0) <= FUTILE_LINKS_FORGIVEN;
}

export function afterScheduling({ ports, cause, failures }: Context): Partial<Context> {
  const barredMs = retryAfterDelay(cause?.retryAfterMs);
  return {
    failures: failures + 1,
    barredUntil: ports.now() + barredMs,
    retryAt: ports.now() + Math.max(barredMs, restartDelay(failures, ports.random())),
  };
}
