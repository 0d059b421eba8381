import type { Approver, Caller } from './caller.js';
import type { CallOutcome } from './outcome.js';
import type { ToolEntry } from './registry.js';

/** What a face adds to one request. It travels in the options, so it passes through a `call` that the host has wrapped. */
export interface FaceRequest {
  /** Who the face calls for, if not for the view's own caller. */
  caller?: Caller;
  /** A model will read the result, or has written the script that does. */
  isForModel?: boolean;
  /** In place of the `signal` option. */
  cancellation?: Cancellation;
  /** Further params for the server, such as `_meta` and unknown fields. */
  params?: Record<string, unknown>;
  /** Approves this request alone, in place of the caller's responder. */
  approve?: Approver;
  /**
   * Requires a person's approval whatever the allow rules and the grants say. Its value is the reason that the person
   * is shown.
   */
  mustAsk?: string;
  /** Called when the request has used an approval, which its further rounds cannot use again. */
  onApproved?(tool: ToolEntry): void;
  /** An earlier round of it was approved, so whatever the inbox holds is for another call. */
  wasApproved?: boolean;
  /** A server's request for input comes back as the result, and nobody is asked. */
  relaysInput?: boolean;
  /** Gets a large result with the JSON that it came as, unless a hook could change it in place. */
  onResultBytes?(result: unknown, bytes: Buffer): void;
  /** Asks that the output be checked as strictly as a client would. It is filled in unless a hook follows. */
  strictlyChecked?: { schema?: object; output?: unknown; isRefused?: boolean };
  /** It goes on with work that the server has begun. */
  begun?: boolean;
  /** Asked when it has ended. A request that the face will make again is neither reported nor recorded. */
  isWithdrawn?(): boolean;
  /** Told the JSON-RPC id under which it goes to the server, and again if it is resent. */
  onRequestId?(id: number): void;
  /** May be told of a keyed call's success while that is being stored. Nothing may be done about it before the call ends. */
  onSuccess?(outcome: CallOutcome): void;
  run?: CallingRun;
  /** Its number in its run. */
  step?: number;
}

/** Cancels one request without an `AbortSignal`, which on Node 20 is a tenth of what the gateway spends on a call. */
export interface Cancellation {
  /** Made on first use. */
  readonly signal: AbortSignal;
  /** Replaces the one listener. It is called at once if the request is aborted already. */
  onAbort(listener: (reason: unknown) => void): void;
}

/** The script's run that makes a call. */
export interface CallingRun {
  readonly id: string;
  /** What a run counts on, its keys and its grants, must last as long as it does. */
  readonly ttlMs: number;
  /** Only a durable run has one. It tells this run from an earlier one with the same id. */
  readonly token?: string;
}

/** The tool that a stored outcome came from. */
export interface StoredTarget {
  server: string | null;
  /** The server's fingerprint without credentials, or, without `origin`, its legacy one. */
  identity: string | null;
  tool: string;
  /** Rules go by these while the server's tools are not known. */
  hints: Record<string, boolean>;
  /** Under which config, and when. `account` is the server's exact fingerprint. */
  origin?: { namespace: string; config: string; account: string; at: number };
}

/** As a signal's `reason`, it says that the program is stopping, and not that the caller has lost interest. */
export const SHUTTING_DOWN = new DOMException('Signalbox is shutting down.', 'AbortError');

/** As a signal's `reason`, it stops the calls that have not been sent, and leaves the others to end. */
export const DRAINING = new DOMException('Signalbox is shutting down.', 'AbortError');
