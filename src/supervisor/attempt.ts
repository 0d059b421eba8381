import { setTimeout as sleep } from 'node:timers/promises';
import type { LinkEvent, Listing } from '../../machines/ports.js';
import type { ServerSpec } from '../config/spec.js';
import type { Catalogue } from '../contract/catalogue.js';
import type { Cause } from '../contract/registry.js';
import type { LinkHost } from '../mcp/host.js';
import { Link } from '../mcp/link.js';
import { causeOf } from '../mcp/reply.js';
import type { Session } from '../mcp/session.js';
import type { Store } from '../store/port.js';
import { formatDuration } from '../text/printable.js';
import { Lister } from './lister.js';
import { watchLiveness } from './liveness.js';
import type { SpawnGate } from './spawn-gate.js';

/** How long a process that refused the handshake gets to exit, so that its code and stderr can be told. */
const EXIT_WAIT_MS = 50;

export interface AttemptContext {
  host: Omit<LinkHost, 'onLost' | 'onListChanged'>;
  spec(): ServerSpec;
  store: Store;
  gate: SpawnGate;
  /** Resolves when no earlier link is in the way. */
  turn: Promise<unknown>;
  watchedUris(): string[];
  onListing(listing: Listing): Promise<void>;
  send(event: LinkEvent): void;
}

/** The life of one link: it opens, lists, is watched and closes. Once let go, it tells the machine nothing more. */
export class Attempt {
  readonly link: Link;
  session?: Session;
  liveness?: ReturnType<typeof watchLiveness>;
  private lister?: Lister;
  private isConnected = false;
  private isLost = false;
  private isLetGo = false;
  private readonly stops: (() => void)[] = [];

  constructor(private readonly context: AttemptContext) {
    this.link = new Link({
      ...context.host,
      onLost: (loss) => {
        // Over HTTP only a link that works is worth a farewell, and a process that is lost is not waited for.
        this.isLost = true;
        this.send({ type: 'LOST', ...loss });
      },
      onListChanged: () => this.lister && this.send({ type: 'LIST_CHANGED' }),
    });
  }

  async run(known: Catalogue | undefined): Promise<void> {
    const { context, link } = this;
    await context.turn;
    const leaveGate =
      context.host.spec.target.type === 'stdio' && !this.isLetGo ? await context.gate.enter() : undefined;
    try {
      if (this.isLetGo) return;
      const opening = link.open();
      this.send({ type: 'OPENED', pid: link.transport?.pid });
      const session = await opening;
      this.session = session;
      this.lister = new Lister(link, session, context.spec, context.store);
      const listing = await this.lister.listAll(known);
      await context.onListing(listing);
      this.resubscribe();
      if (!this.isLetGo) this.connect(session, listing);
    } catch (error) {
      if (link.transport?.pid !== undefined && !this.isLetGo) await sleep(EXIT_WAIT_MS);
      link.lost({ cause: causeOf(error) });
    } finally {
      leaveGate?.();
    }
  }

  async refresh(known: Catalogue | undefined): Promise<Listing> {
    const listing = await (this.lister as Lister).refresh(known);
    if (listing.catalogue !== known && !this.isLetGo) await this.context.onListing(listing);
    return listing;
  }

  resubscribe(): void {
    const uris = this.context.watchedUris();
    if (this.isConnected || uris.length > 0) void this.session?.subscribe(uris);
  }

  explainTimeout(afterMs: number): Cause {
    const { stderr, stray } = this.link.transport?.output?.() ?? {};
    const step = this.session ? 'tools/list' : 'the handshake';
    return {
      kind: 'timeout',
      message: `It did not answer ${step} within ${formatDuration(afterMs)}.${stray ? ` ${stray}` : ''}`,
      advice: 'Check that it is an MCP server and waits for no input. If it is only slow, raise connectTimeoutMs.',
      stderr,
    };
  }

  /** Closes the link once the calls that it carries have ended. */
  async retire(): Promise<void> {
    this.isLetGo = true;
    for (const stop of this.stops.splice(0)) stop();
    if (this.link.running > 0) await this.link.drained();
    await this.close();
  }

  close(): Promise<void> {
    return this.link.close(this.isLost || !this.isConnected);
  }

  private connect(session: Session, listing: Listing): void {
    const settings = () => this.context.spec().settings;
    this.isConnected = true;
    this.link.usedAt = performance.now();
    this.liveness = watchLiveness(this.link, session, settings, (event) => this.send(event));
    this.stops.push(this.liveness.stop);
    const { idleMs } = settings();
    if (idleMs !== undefined) this.watchUse(idleMs);
    this.send({ type: 'CONNECTED', ...listing });
  }

  private watchUse(idleMs: number): void {
    const check = () => {
      const isHeld = this.link.running > 0 || this.context.watchedUris().length > 0;
      const leftMs = isHeld ? idleMs : this.link.usedAt + idleMs - performance.now();
      if (leftMs > 0) timer = setTimeout(check, leftMs);
      else this.send({ type: 'UNUSED' });
    };
    let timer = setTimeout(check, idleMs);
    this.stops.push(() => clearTimeout(timer));
  }

  private send(event: LinkEvent): void {
    if (!this.isLetGo) this.context.send(event);
  }
}
