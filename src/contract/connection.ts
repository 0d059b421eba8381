import type { Progress, Tool } from '@modelcontextprotocol/client';
import type { Observable } from 'rxjs';
import type { ServerSpec } from '../config/spec.js';
import type { Caller } from './caller.js';
import type { Catalogue } from './catalogue.js';
import type { CallError, Delivery, ErrorCode } from './outcome.js';
import type { Cause, ServerStatus } from './registry.js';

/** Why a request got no JSON-RPC reply. */
export interface Fault {
  code: ErrorCode;
  delivery: Delivery;
  cause: Cause;
  /** It provably did not run, and the next link may take it. */
  resend?: boolean;
  /** It provably did not run, and may go through once the tools have been listed again. */
  relist?: boolean;
}

/** `bytes` are the JSON of a large result, as it came. */
export type Reply =
  | { result: unknown; bytes?: Buffer; error?: undefined; fault?: undefined }
  | { result?: undefined; bytes?: undefined; error: NonNullable<CallError['rpc']>; fault?: undefined }
  | { result?: undefined; bytes?: undefined; error?: undefined; fault: Fault };

/** The caller that waits for a request, and may interrupt it. */
export interface Waiter {
  /** Saves writing a call's arguments out again, if they are still this value. */
  readonly writtenArguments?: WrittenJson;
  readonly interrupted: boolean;
  /** Set by the one request that is waited for. It is cheaper than an abort listener. */
  onInterrupt?: () => void;
  /** If present, the request carries a progress token. */
  progress?(progress: Progress): void;
  /** If present, the request is a stream, and this is offered its notifications. False for one that it does not take. */
  onNotification?(method: string, params: Record<string, unknown>): boolean;
  onOversized?(): void;
}

/** Whoever waits for a request about events. Such a request has no deadline, and ends with its link. */
export interface EventListener {
  signal: AbortSignal;
  /** Takes the notifications of a stream. */
  onNotification?(method: string, params: Record<string, unknown>): void;
  /** The server sent a message over `maxMessageBytes`, which may have been this stream's. */
  onOversized?(): void;
}

/** A server's task. A server that counts its ids from one at each start gives them anew, but not their times. */
export interface TaskHandle {
  id: string;
  createdAt?: string;
}

/** A caller's request, as a connection sees it. The connection notes on it what it learns on the way. */
export interface PendingRequest extends Waiter {
  readonly signal: AbortSignal;
  readonly caller: Caller;
  /** What the face that made it wants of the connection. */
  readonly face: { readonly relaysInput?: boolean; onRequestId?(id: number): void };
  /** The server has asked for input or started a task, so the request may have had effects whatever comes next. */
  begun: boolean;
  /** With a task, the request only polls that. The connection clears it if the server no longer has the task. */
  task: TaskHandle | undefined;
  /** Sets `task`, and resolves when another process could find it. Never rejects. */
  noteTask(task: TaskHandle): Promise<void>;
  /** Whether its task is to be cancelled, now that the request has ended before it. */
  readonly cancelsTask: boolean;
  /** Its reply is an intermediate step and not a result, so it goes to the face unchecked. */
  isInterim: boolean;
  /** The server announced a change of its tools while this ran. */
  sawToolsChange: boolean;
  progress(progress: Progress): void;
  /** Adds to the warnings of its outcome. */
  warn(warning: string): void;
  readonly deadline: {
    /** Restarts the timeout, with `quietMs` more, as progress does. */
    extend(quietMs: number): void;
    /** Stops the clock while somebody is asked, until the returned function is called. */
    pause(): () => void;
  };
}

/** One machine's side of a server, as those who read the registry's stream may use it. */
export interface Connection {
  /** When the server was last heard while it took calls, and when it last answered one, in milliseconds since the epoch. */
  readonly heardAt: number | undefined;
  readonly answeredAt: number | undefined;
  /** The JSON-RPC id of the request that opened its current link. */
  readonly handshakeId?: number;
  /** Never rejects. */
  request(method: string, params: Record<string, unknown>, pending: PendingRequest, tool?: Tool): Promise<Reply>;
  /**
   * Starts it, or this caller's instance of it, or brings its next attempt forward. Returns the reason if it cannot.
   */
  demand(callerId: string): string | undefined;
  /** The id of the instance that takes this caller's calls, if there is one by that id. */
  instanceIdOf(callerId: string): string;
  /** The tools are out of date, or `perhaps` so because a name was not found among them. */
  invalidateTools(certainty: 'surely' | 'perhaps'): void;
  /** Reads the lists that are out of date without the usual delay. */
  listNow(): void;
  /** Never rejects. */
  requestEvents(method: string, params: Record<string, unknown>, listener: EventListener): Promise<Reply>;
  /** Whether a server that is connected in the older era appears to offer events in the newer one. */
  hidesEvents(): Promise<boolean>;
  /** Connects anew in the newer era. False if that cannot help. */
  revealEvents(): boolean;
  /** Starts it, or this caller's instance of it, and keeps that from going idle until the result is called. */
  keepAwake(callerId: string): () => void;
  notify(method: string, params: Record<string, unknown>): void;
  /** Completes when the server is removed. */
  watchResource(uri: string, callerId: string): Observable<{ uri: string }>;
}

/** What a machine publishes. */
export interface Published {
  spec: ServerSpec;
  status: ServerStatus;
  /** Present for as long as its tools are listed. */
  catalogue: Catalogue | undefined;
  connection: Connection;
  /** `open`: calls go through. `pending`: they wait. `down`: they fail, unless a demand changes that. */
  phase: 'open' | 'pending' | 'down';
  /** Tells one process or session from the next. What the server kept in one is not in another. */
  generation: number;
  /** There was a process or session before this one. */
  isSuccessor: boolean;
  /** A change has been announced and not yet listed. */
  outdated: boolean;
  sendsSpuriousChanges: boolean;
  attempted: boolean;
  /** When the present row of errors began, which may come to make it `failing`. */
  erringSince?: number;
  /** While it is `silent`: what its probe got in place of an answer, such as a 503. */
  probeFailure?: Cause;
}

/** One item of the machines' stream. Without `published`, that server or instance is gone. */
export interface Publication {
  server: string;
  /** The id of the caller whose instance it is. */
  instance?: string;
  published?: Published;
}

/** A value, and its JSON. */
export interface WrittenJson {
  value: unknown;
  json: string;
}
