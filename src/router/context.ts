import type { Tool } from '@modelcontextprotocol/client';
import type { ConnectionEvent } from '../../machines/ports.js';
import type { Settings } from '../config/spec.js';
import type { BuiltinTool, RuntimeOptions } from '../contract/options.js';
import type { Link } from '../mcp/link.js';
import type { Observer } from '../observe/observer.js';
import type { Grants } from '../policy/grants.js';
import type { HookLists } from '../policy/hooks.js';
import type { Pool } from '../pool/pool.js';
import type { Schemas } from '../pool/schemas.js';
import type { LiveRegistry } from '../registry/registry.js';
import type { Lanes } from './lanes.js';
import type { RunningCalls } from './running-calls.js';
import type { Waiting } from './waiting.js';

export interface ServerHandle {
  readonly link: Link | undefined;
  send(event: ConnectionEvent): void;
  takeStateLoss(): boolean;
}

/** What the steps of a call work with. */
export interface RouterContext {
  readonly registry: LiveRegistry;
  readonly waiting: Waiting;
  readonly lanes: Lanes;
  readonly running: RunningCalls;
  readonly schemas: Schemas;
  readonly pool: Pool;
  readonly grants: Grants;
  readonly observer: Observer;
  /** By definition, which an alias shares with its target. */
  readonly builtins: WeakMap<Tool, BuiltinTool>;
  readonly approve: RuntimeOptions['approve'];
  hooks: HookLists;
  defaults: Settings;
  serverOf(name: string): ServerHandle | undefined;
}
