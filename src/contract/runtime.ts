import type {
  CompleteRequestParams,
  CompleteResult,
  GetPromptResult,
  ReadResourceResult,
} from '@modelcontextprotocol/client';
import type { Observable } from 'rxjs';
import type { RuntimeConfig } from '../config/schema.js';
import type { RuntimeEvent } from './events.js';
import type { CallOptions, LoginOptions } from './options.js';
import type { CallOutcome, Outcome } from './outcome.js';
import type { Registry, ToolEntry } from './registry.js';

export interface ViewRules {
  /** If given, nothing else is in the view. */
  allow?: string[];
  deny?: string[];
}

/** What an agent needs of a runtime: all of its surface, or a narrower part of it. */
export interface View {
  /** Replays the latest snapshot. Changes in one turn of the event loop may coalesce. */
  readonly registry$: Observable<Registry>;
  readonly events$: Observable<RuntimeEvent>;
  /** Always current. */
  snapshot(): Registry;
  /** Waits for every first attempt and every `required` server. Rejects only if a required one is still down. */
  settled(options?: { timeoutMs?: number }): Promise<Registry>;
  /** Never rejects. */
  call(name: string, args?: unknown, options?: CallOptions): Promise<CallOutcome>;
  search(query: string, options?: { limit?: number }): Promise<ToolEntry[]>;
  getPrompt(
    server: string,
    name: string,
    args?: Record<string, string>,
    options?: CallOptions,
  ): Promise<Outcome<GetPromptResult>>;
  readResource(server: string, uri: string, options?: CallOptions): Promise<Outcome<ReadResourceResult>>;
  complete(server: string, params: CompleteRequestParams, options?: CallOptions): Promise<Outcome<CompleteResult>>;
  /** Emits whenever the server says that the resource changed. It survives reconnects. */
  watchResource(server: string, uri: string): Observable<{ uri: string }>;
  /** A narrower surface over the same connections. */
  view(rules: ViewRules): View;
}

export interface Runtime extends View, AsyncDisposable {
  /** Touches only the servers that changed. Rejects, and changes nothing, if the config is unusable. */
  configure(config: RuntimeConfig): Promise<void>;
  reconnect(server: string): void;
  login(server: string, options?: LoginOptions): Promise<void>;
  logout(server: string): Promise<void>;
  close(options?: { drainMs?: number }): Promise<void>;
}
