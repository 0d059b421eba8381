import type { Catalogue } from '../src/contract/catalogue.js';
import type { Cause } from '../src/contract/registry.js';

export interface Plan {
  /** Why it is never started. */
  problem?: string;
  disabled: boolean;
  lazy: boolean;
  restart: 'always' | 'never';
  connectTimeoutMs: number;
  graceMs: number;
}

export interface Listing {
  /** The same object as before if nothing changed. */
  catalogue: Catalogue;
  /** Why some list could not be read. That list is then the old one. */
  failure?: string;
}

export interface Loss {
  cause: Cause;
  /** The server is there but has forgotten our session, so a new handshake needs no backoff. */
  expired?: boolean;
  /** The link had answered a call. */
  served?: boolean;
}

export type LinkEvent =
  | { type: 'OPENED'; pid?: number }
  | ({ type: 'CONNECTED' } & Listing)
  | ({ type: 'LOST' } & Loss)
  | { type: 'LIST_CHANGED' }
  | { type: 'SILENT' }
  | { type: 'HEARD' }
  | { type: 'UNUSED' };

export type ConnectionEvent =
  | LinkEvent
  /** A call needs the server. */
  | { type: 'DEMAND' }
  /** A call needs the lists to be current. */
  | { type: 'LIST_NOW' }
  | { type: 'RECONNECT' }
  | { type: 'RECONFIGURE' }
  | { type: 'STOP' }
  | { type: 'LOGIN_NEEDED'; message: string }
  | { type: 'GRACE_OVER' };

/** All that the machine needs of the world. */
export interface Ports {
  plan(): Plan;
  now(): number;
  random(): number;
  /** Opens a fresh link, shakes hands and lists. The returned function lets go of the link. */
  open(send: (event: LinkEvent) => void, known: Catalogue | undefined): () => void;
  list(known: Catalogue | undefined): Promise<Listing>;
  /** The stored catalogue of a lazy server. */
  recall(): Promise<Catalogue | undefined>;
  authenticate(signal: AbortSignal, loginNeeded: (message: string) => void): Promise<void>;
  /** Says why an attempt that has used up its time is stuck. */
  explainTimeout(afterMs: number): Cause;
}
