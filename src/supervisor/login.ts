import type { Challenge, Credentials } from '../auth/port.js';
import type { RemoteTarget } from '../config/spec.js';
import type { Network } from '../mcp/http/network.js';
import type { Services } from './services.js';

/** One remote entry's credentials, made on first use. They outlive its links. */
export class Login {
  /** The server's last refusal. */
  challenge?: Challenge;
  private loading?: Promise<Credentials>;
  private network?: Network;

  constructor(
    private readonly server: string,
    private readonly target: RemoteTarget,
    private readonly services: Services,
  ) {}

  credentials(): Promise<Credentials> {
    this.loading ??= this.load();
    return this.loading;
  }

  async close(): Promise<void> {
    // A refresh that is cut off has spent its single-use token.
    await (await this.loading)?.close();
    await this.network?.close();
  }

  private async load(): Promise<Credentials> {
    const [{ createCredentials }, { Network }] = await Promise.all([
      import('../auth/credentials.js'),
      import('../mcp/http/network.js'),
    ]);
    const { server, target, services } = this;
    return createCredentials({
      server,
      target,
      store: services.store,
      fetch: async (url, init) => {
        this.network ??= new Network(target);
        return this.network.fetch(url, init);
      },
      keepSecret: (value) => services.secrets.add(value),
      emit: services.emit,
    });
  }
}
