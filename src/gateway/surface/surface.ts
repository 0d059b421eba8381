import { hash } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { CallToolResult, Tool } from '@modelcontextprotocol/client';
import type { ListKind } from '../../contract/catalogue.js';
import type { ViewInternals } from '../../contract/internals.js';
import { internalsOf } from '../../contract/internals.js';
import type { BuiltinTool } from '../../contract/options.js';
import type { Outcome } from '../../contract/outcome.js';
import type { ToolEntry } from '../../contract/registry.js';
import type { CallOptions, View } from '../../contract/view.js';
import { isVisibleTo, withRenamedPages } from '../../protocol/apps.js';
import { CODE } from '../../protocol/codes.js';
import { declares } from '../../protocol/extensions.js';
import type { Params } from '../../protocol/messages.js';
import type { Era } from '../../protocol/versions.js';
import { haveSameItems } from '../../text/json.js';
import { shorten } from '../../text/printable.js';
import { CODE_TOOL, codeTool } from '../../toolsets/builtins/code.js';
import { SEARCH_TOOL, searchTool } from '../../toolsets/builtins/search.js';
import type { Budget } from '../budget.js';
import type { Hub } from '../hub.js';
import type { GatewayOptions } from '../options.js';
import { askedInMidCall } from '../protocol/asking.js';
import type { AttachedClient } from '../protocol/attached-client.js';
import { EncodedJson } from '../protocol/encode.js';
import type { ClientTraits } from '../protocol/envelope.js';
import { invalidParams, RpcError } from '../protocol/errors.js';
import type { Parking } from '../rounds/parked-call.js';
import { deferredTools } from './defer.js';
import { whenListed } from './first-listing.js';
import { instructionsOf } from './instructions.js';
import { type Naming, namingOf } from './naming.js';
import { PromptCatalog } from './prompts.js';
import { type FoundResource, ResourceCatalog } from './resources.js';
import { offeredTool, outputSchemaFor, ToolCatalog } from './tools.js';
import { ResultTruncator } from './truncation.js';

export type SurfaceOptions = Pick<GatewayOptions, 'names' | 'defer' | 'cutResults' | 'code'>;

/** The lists that every client knows. */
export type CoreList = Exclude<ListKind, 'events'>;

type ListReader = Pick<ClientTraits, 'era' | 'showsPages'>;

const MANY_TOOLS = 5000;

/** What one caller sees at one endpoint: all of its view under merged names, or one server under its own. */
export class Surface {
  readonly internals: ViewInternals;
  readonly defers: boolean;
  readonly truncator?: ResultTruncator;
  /** The gateway's own tools, which the runtime does not list. */
  readonly ownTools = new Map<string, BuiltinTool>();
  readonly parking: Parking;
  readonly #naming: Naming;
  /** By kind and era. All of this caller's sessions share them. */
  readonly #lists = new Map<string, { sources: object[]; json: EncodedJson; digest?: string }>();
  #tools?: ToolCatalog;
  #prompts?: PromptCatalog;
  #resources?: ResourceCatalog;
  #promisedPages?: Map<string, string>;
  #started?: Promise<void>;

  constructor(
    readonly hub: Hub,
    readonly view: View,
    readonly budget: Budget,
    readonly server?: string,
    options: SurfaceOptions = hub.options,
    /** Its one client, on a shared runtime. */
    readonly attached?: AttachedClient,
  ) {
    this.internals = internalsOf(view);
    this.parking = { calls: new Map(), view: hub.view, traffic: hub.traffic };
    this.#naming = namingOf(server, options.names);
    this.defers = server === undefined && Boolean(options.defer);
    const runsCode = server === undefined && Boolean(options.code);
    const search = { nameOf: this.#naming.tool, withSchemas: true, withSignatures: runsCode };
    if (this.defers || runsCode) this.ownTools.set(SEARCH_TOOL, searchTool(view, search));
    if (runsCode)
      this.ownTools.set(CODE_TOOL, codeTool(view, { callerFor: (caller) => askedInMidCall(caller, hub.internals) }));
    if (server === undefined && options.cutResults) this.truncator = new ResultTruncator(view);
    if (this.truncator) this.ownTools.set(this.truncator.tool.name, this.truncator.tool);
  }

  /** Many clients list only once, so the first listing waits for the servers. */
  started(): Promise<void> {
    this.#started ??= whenListed(this.view, this.server);
    return this.#started;
  }

  instructions(): string | undefined {
    return instructionsOf(this.view.snapshot(), this.server, this.defers);
  }

  /** The servers that declare a capability or an extension, and that this caller may listen to. */
  serversWith(capability: string): string[] {
    const { servers } = this.view.snapshot();
    return Object.keys(servers).filter(
      (server) =>
        (this.server ?? server) === server &&
        declares(servers[server], capability) &&
        this.internals.subscriptions.mayListen(server),
    );
  }

  /** Repairing, naming and writing many tools each take long, so others get the event loop in between. */
  async prepareTools(): Promise<void> {
    await this.hub.prepareTools();
    const known = this.#tools;
    // An immediate could come before the timers that are due.
    if (this.tools() !== known && this.tools().entries.size > MANY_TOOLS) await sleep(1);
  }

  tools(): ToolCatalog {
    const registry = this.view.snapshot();
    if (this.#tools?.source !== registry.tools) this.#tools = new ToolCatalog(registry, this.hub, this.#naming);
    return this.#tools;
  }

  prompts(): PromptCatalog {
    const registry = this.view.snapshot();
    if (this.#prompts?.source !== registry.prompts) this.#prompts = new PromptCatalog(registry, this.hub, this.#naming);
    return this.#prompts;
  }

  resources(): ResourceCatalog {
    const sources = { registry: this.view.snapshot(), pages: this.tools().pages, promised: this.#promisedPages };
    if (!this.#resources?.isOf(sources)) this.#resources = new ResourceCatalog(sources, this.hub, this.server);
    return this.#resources;
  }

  list(kind: CoreList, client: ListReader): EncodedJson {
    // A client that lists once must not find another server's page at that address later. Replicas could not agree on it.
    if (kind === 'tools' && this.tools().pages.length > 0 && !this.internals.settings().hasReplicas)
      this.#promisedPages = this.resources().pageOwners();
    return this.#cachedList(kind, client).json;
  }

  /** A cut result has no structured content. */
  outputSchemaOf({ definition }: ToolEntry, era: Era): Tool['outputSchema'] {
    return this.truncator ? undefined : outputSchemaFor(era, definition);
  }

  /** A short text that changes when a list does. */
  signature(list: 'tools' | 'prompts' | 'resources'): string {
    if (list !== 'tools' || !(this.defers || this.tools().pages.length > 0)) return this[list]().signature();
    const cached = this.#cachedList('tools', { era: 'modern', showsPages: true });
    cached.digest ??= hash('sha256', cached.json.bytes);
    return cached.digest;
  }

  async findPrompt(name: string): Promise<{ server: string; name: string }> {
    await this.started();
    const found = this.prompts().find(name, this.view.snapshot());
    if (!found) throw invalidParams(`No prompt is named "${shorten(name, 200)}".`);
    return found;
  }

  async findResource(uri: string): Promise<FoundResource> {
    // A server that is still connecting may have a better claim than those that are known so far.
    await this.started();
    const found = this.resources().find(uri, this.view.snapshot());
    if (!found) throw new RpcError(CODE.resourceNotFound, `No server offers "${shorten(uri, 200)}".`, { uri });
    return found;
  }

  /** A request for a server that is itself a gateway says which gateways it has passed. */
  withRoute(server: string, options: CallOptions): CallOptions {
    const { face } = options;
    const params = this.hub.circles.forwarded(face?.params ?? {}, this.view.snapshot().servers[server]);
    return { ...options, face: { ...face, params } };
  }

  forward(server: string, method: string, params: Params, options: CallOptions): Promise<Outcome<Params>> {
    return this.internals.request(server, method, params, this.withRoute(server, options));
  }

  /** A link that `resources/read` would take to another server, or to none, is made to name its own. */
  withReadableLinks(result: CallToolResult, tool: string): CallToolResult {
    const hasLinks = result.content?.some((block) => block?.type === 'resource_link');
    const server = hasLinks || result._meta ? this.tools().entries.get(tool)?.server : undefined;
    if (!server) return result;
    const content = result.content.map((block) =>
      block?.type === 'resource_link' && typeof block.uri === 'string'
        ? { ...block, uri: this.resources().linkTo(server, block.uri, this.view.snapshot()) }
        : block,
    );
    return this.#withOwnPages({ ...result, content }, server);
  }

  #withOwnPages<Carrier extends Params>(carrier: Carrier, server: string | null): Carrier {
    if (server === null) return carrier;
    return withRenamedPages(carrier, (uri) => this.resources().addressOf(server, uri, this.view.snapshot()));
  }

  #cachedList(kind: CoreList, { era, showsPages }: ListReader) {
    // A client that knows nothing of pages would offer their tools to its model.
    const hidesAppTools = kind === 'tools' && !showsPages && this.tools().hasAppOnlyTools;
    const key = kind === 'tools' ? `${kind} ${era} ${hidesAppTools}` : kind;
    const sources: object[] = [
      kind === 'resourceTemplates' ? this.resources() : this[kind](),
      this.internals.settings(),
    ];
    if (kind === 'tools' && this.tools().pages.length > 0) sources.push(this.resources());
    const cached = this.#lists.get(key);
    if (cached && haveSameItems(cached.sources, sources)) return cached;
    const fresh = { sources, json: new EncodedJson(this.#definitions(kind, era, hidesAppTools)), digest: undefined };
    this.#lists.set(key, fresh);
    return fresh;
  }

  #definitions(kind: CoreList, era: Era, hidesAppTools: boolean): object[] {
    if (kind === 'prompts') return this.prompts().listed;
    if (kind !== 'tools') return this.resources()[kind];
    const own = [...this.ownTools.values()].map(({ name, description, inputSchema, annotations }) => ({
      name,
      description,
      inputSchema,
      annotations,
    }));
    const entries = [...this.tools().entries].filter(
      ([name, { definition }]) => !this.ownTools.has(name) && (!hidesAppTools || isVisibleTo('model', definition)),
    );
    const { extra, kept } = this.defers
      ? deferredTools(entries, this.internals.settings())
      : { extra: [], kept: entries };
    const offered = kept.map(([name, entry]) =>
      offeredTool(name, this.#withOwnPages(entry.definition, entry.server), this.outputSchemaOf(entry, era)),
    );
    return [...own, ...extra, ...offered];
  }
}
