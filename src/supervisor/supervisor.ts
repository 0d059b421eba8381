import type { ServerSpec } from '../config/spec.js';
import { SupervisedServer } from './server.js';
import type { Services } from './services.js';
import { SpawnGate } from './spawn-gate.js';

/** One supervised server per configured name. Each fails and restarts by itself. */
export class Supervisor {
  private readonly servers = new Map<string, SupervisedServer>();
  private readonly leaving = new Map<SupervisedServer, Promise<void>>();
  private readonly gate = new SpawnGate();

  constructor(private readonly services: Services) {}

  get(name: string): SupervisedServer | undefined {
    return this.servers.get(name);
  }

  /** Takes effect at once. Resolves when the links that it ends have closed, but for those that still carry calls. */
  async apply(specs: ServerSpec[]): Promise<void> {
    const wanted = new Set(specs.map(({ name }) => name));
    const endings: Promise<void>[] = [];
    for (const [name, server] of this.servers) {
      if (wanted.has(name)) continue;
      this.dismiss(server);
      this.servers.delete(name);
      this.services.publish(name, undefined);
      endings.push(server.links.closed('unused'));
    }
    for (const spec of specs) {
      const running = this.servers.get(spec.name);
      if (running) endings.push(running.update(spec));
      else {
        const server = new SupervisedServer(spec, this.services, this.gate);
        this.servers.set(spec.name, server);
        const namesakes = [...this.leaving.keys()].filter((old) => old.spec.name === spec.name);
        server.links.inherited = Promise.all(namesakes.map(({ links }) => links.turn()));
        server.start();
      }
    }
    await Promise.all(endings);
  }

  async close(): Promise<void> {
    for (const server of this.servers.values()) this.dismiss(server);
    await Promise.all(this.leaving.values());
  }

  private dismiss(server: SupervisedServer): void {
    const stopping = server.stop().finally(() => this.leaving.delete(server));
    this.leaving.set(server, stopping);
  }
}
