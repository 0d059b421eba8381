import { type Actor, createActor } from 'xstate';
import { connectionMachine } from '../../machines/connection.js';
import type { ConnectionEvent, LinkEvent, Listing, Ports } from '../../machines/ports.js';
import type { Credentials } from '../auth/port.js';
import { makeSameLink } from '../config/identity.js';
import type { ServerSpec } from '../config/spec.js';
import type { Published } from '../contract/server.js';
import type { Memory } from '../mcp/host.js';
import { Answerer } from '../mcp/input/answerer.js';
import type { Link } from '../mcp/link.js';
import { watchPins } from '../policy/pins.js';
import { messageOf } from '../text/printable.js';
import { Attempt } from './attempt.js';
import { OpenLinks } from './links.js';
import { Login } from './login.js';
import { ResourceWatchers } from './resource-watchers.js';
import type { Services } from './services.js';
import type { SpawnGate } from './spawn-gate.js';
import { project } from './status.js';
import { recallCatalogue, storeCatalogue } from './stored-catalogue.js';

const STRAY_REPORT_MS = 250;

/** One server: its actor, and the world that the actor's ports lead to. */
export class SupervisedServer {
  readonly links = new OpenLinks();
  readonly watchers = new ResourceWatchers(() => this.onWatchersChanged());
  /** The server has been connected anew since the last result, so its own state is gone. */
  private lostState = false;
  private wasEverConnected = false;
  private restarts = 0;
  private readonly actor: Actor<typeof connectionMachine>;
  private readonly answerer: Answerer;
  private published?: Published;
  private memory: Memory = {};
  private login?: Login;
  private stopWatchingPins?: () => void;
  private strayTimer?: NodeJS.Timeout;
  private storing: Promise<void> = Promise.resolve();

  constructor(
    public spec: ServerSpec,
    private readonly services: Services,
    private readonly gate: SpawnGate,
  ) {
    this.answerer = new Answerer(() => this.spec, services.handlers);
    this.adoptSpec();
    this.actor = createActor(connectionMachine, {
      id: spec.name,
      input: this.ports(),
      inspect: services.inspect as never,
    });
    this.actor.subscribe({
      next: () => this.publish(),
      error: (error) => {
        services.warn(`Its state machine broke: ${messageOf(error)}`, spec.name);
        if (this.links.current) this.links.retire(this.links.current);
      },
    });
  }

  /** The link that calls go through, while the server's phase is `open`. */
  get link(): Link | undefined {
    return this.links.current?.link;
  }

  start(): void {
    this.actor.start();
  }

  send(event: ConnectionEvent): void {
    if (this.actor.getSnapshot().status === 'active') this.actor.send(event);
  }

  /** True once after each restart or new session. */
  takeStateLoss(): boolean {
    const { lostState } = this;
    this.lostState = false;
    return lostState;
  }

  reconnect(): void {
    this.send({ type: 'RECONNECT' });
    this.links.cutShort();
  }

  async credentials(): Promise<Credentials> {
    if (!this.login) throw new Error(`"${this.spec.name}" is not a usable remote server, so it has no login.`);
    return this.login.credentials();
  }

  /** Restarts only if the link would differ. Limits and timeouts apply to the running one. */
  async update(spec: ServerSpec): Promise<void> {
    const needsRestart = !makeSameLink(this.spec, spec);
    this.spec = spec;
    if (!needsRestart) {
      this.links.current?.liveness?.reschedule();
      return this.publish();
    }
    const { login } = this;
    this.adoptSpec();
    this.send({ type: 'RECONFIGURE' });
    void this.links.closed('all').then(() => login?.close());
    await this.links.closed('unused');
  }

  /** Running calls keep their link until they end. */
  async stop(): Promise<void> {
    this.send({ type: 'STOP' });
    this.actor.stop();
    this.stopWatchingPins?.();
    clearTimeout(this.strayTimer);
    await this.links.closed('all');
    await Promise.all([this.login?.close(), this.storing]);
  }

  private adoptSpec(): void {
    const { spec, services } = this;
    this.memory = {};
    this.login = 'url' in spec.target ? new Login(spec.name, spec.target, services) : undefined;
    this.stopWatchingPins?.();
    this.stopWatchingPins = spec.settings.pin ? watchPins(services.store, spec, () => this.onPinsChanged()) : undefined;
  }

  private ports(): Ports {
    const { store } = this.services;
    return {
      plan: () => {
        const { target, settings } = this.spec;
        return {
          ...settings,
          disabled: target.type === 'disabled',
          problem: 'problem' in target ? target.problem : undefined,
        };
      },
      now: Date.now,
      random: Math.random,
      open: (send, known) => {
        const attempt = this.newAttempt(send);
        this.links.current = attempt;
        void attempt.run(known);
        return () => this.links.retire(attempt);
      },
      list: (known) => (this.links.current as Attempt).refresh(known),
      recall: () => recallCatalogue(store, this.spec, this.published?.catalogue),
      authenticate: async (signal, loginNeeded) => {
        const challenge = this.login?.challenge ?? { status: 401, sent: {} };
        return (await this.credentials()).authenticate(challenge, signal, loginNeeded);
      },
      explainTimeout: (afterMs) =>
        this.links.current?.explainTimeout(afterMs) ?? { kind: 'timeout', message: 'It did not answer in time.' },
    };
  }

  private newAttempt(send: (event: LinkEvent) => void): Attempt {
    const { spec, services, login } = this;
    return new Attempt({
      host: {
        spec,
        memory: this.memory,
        answerer: this.answerer,
        credentials: () => this.credentials(),
        redact: (text) => services.secrets.redact(text),
        onChallenge: (challenge) => Object.assign(login ?? {}, { challenge }),
        onResourceUpdated: (uri) => this.watchers.notify(uri),
        onLog: ({ level, logger, data }) =>
          services.emit({ type: 'log', server: spec.name, at: Date.now(), level, logger, data }),
        onStray: () => this.onStray(),
      },
      spec: () => this.spec,
      store: services.store,
      gate: this.gate,
      turn: this.links.turn(),
      watchedUris: () => this.watchers.uris(),
      onListing: (listing) => this.remember(spec, listing),
      send,
    });
  }

  private async remember(spec: ServerSpec, { catalogue }: Listing): Promise<void> {
    if (!spec.settings.lazy) return;
    const { store, warn } = this.services;
    this.storing = storeCatalogue(store, spec, catalogue).catch((error) =>
      warn(`Its catalogue could not be stored: ${messageOf(error)}`, spec.name),
    );
    await this.storing;
  }

  private publish(): void {
    const { spec, services, published: before } = this;
    const snapshot = this.actor.getSnapshot();
    if (snapshot.matches({ live: 'connected' }) && !before?.status.state.match(/^(ready|refreshing)$/))
      this.noteConnection();
    const redact = (text: string) => services.secrets.redact(text);
    const stray = this.link?.transport?.output?.().stray;
    this.published = project(snapshot, before, { spec, restarts: this.restarts, stray, redact });
    services.publish(spec.name, this.published);

    const from = before?.status.state ?? 'stopped';
    const { state: to, since: at, cause } = this.published.status;
    const reason = to === 'connecting' && from === 'failed' ? undefined : cause?.message;
    if (from !== to) services.emit({ type: 'transition', server: spec.name, from, to, at, ...(reason && { reason }) });
    if (from !== to) this.wakeIfWatched();
  }

  private noteConnection(): void {
    this.lostState = this.wasEverConnected;
    // Waking from `idle` is no restart.
    if (this.actor.getSnapshot().context.connections > 1) this.restarts++;
    this.wasEverConnected = true;
  }

  private onWatchersChanged(): void {
    this.wakeIfWatched();
    this.links.current?.resubscribe();
  }

  private wakeIfWatched(): void {
    if (this.published?.status.state === 'idle' && this.watchers.uris().length > 0) this.send({ type: 'DEMAND' });
  }

  private onPinsChanged(): void {
    if (!this.published?.catalogue?.held.length) return;
    this.link?.outdated.add('tools');
    this.send({ type: this.published.status.state === 'idle' ? 'DEMAND' : 'LIST_CHANGED' });
  }

  private onStray(): void {
    // Once stopped, its name may be gone from the registry, or belong to a successor.
    if (this.actor.getSnapshot().status !== 'active') return;
    this.strayTimer ??= setTimeout(() => {
      this.strayTimer = undefined;
      this.publish();
    }, STRAY_REPORT_MS);
  }
}
