import type { Credentials } from './auth/port.js';
import { resolveConfig } from './config/resolve.js';
import type { RuntimeConfig } from './config/schema.js';
import { Secrets } from './config/secrets.js';
import type { ResolvedConfig } from './config/spec.js';
import type { RuntimeEvent } from './contract/events.js';
import type { RuntimeOptions } from './contract/options.js';
import type { ToolEntry } from './contract/registry.js';
import type { Runtime } from './contract/runtime.js';
import { LONGEST_TIMER_MS } from './contract/timers.js';
import { inheritedSecrets } from './mcp/stdio/environment.js';
import { Observer } from './observe/observer.js';
import { connectionTracer } from './observe/tracing.js';
import { malformedRuleWarnings } from './policy/advice.js';
import { Grants } from './policy/grants.js';
import { hookListsOf } from './policy/hooks.js';
import { Permissions } from './policy/permissions.js';
import { EVERYTHING } from './policy/scope.js';
import { Pool } from './pool/pool.js';
import { Schemas } from './pool/schemas.js';
import { LiveRegistry } from './registry/registry.js';
import { builtinEntry } from './router/builtins.js';
import type { RouterContext } from './router/context.js';
import { Lanes } from './router/lanes.js';
import { RunningCalls } from './router/running-calls.js';
import { Waiting } from './router/waiting.js';
import type { Parts } from './runtime/parts.js';
import { reviewPermissions } from './runtime/review.js';
import { createView } from './runtime/view.js';
import { defaultStateDir, openStore } from './store/open.js';
import { Supervisor } from './supervisor/supervisor.js';
import { messageOf } from './text/printable.js';

/** Starts every configured server and returns at once. Throws a `ConfigError` only if the config as a whole is unusable. */
export function createRuntime(config: RuntimeConfig, options: RuntimeOptions = {}): Runtime {
  const parts = assemble(resolveConfig(config), options);
  const { supervisor, router, registry, observer, store } = parts;
  let closed: Promise<void> | undefined;
  void apply(parts, parts.config);
  if (parts.config.store) router.grants.follow();

  function serverNamed(name: string) {
    const server = supervisor.get(name);
    if (!server) throw new Error(`There is no server named "${name}".`);
    return server;
  }

  async function withCredentials(name: string, work: (credentials: Credentials) => Promise<void>): Promise<void> {
    try {
      await work(await serverNamed(name).credentials());
    } catch (error) {
      // An authorization server may quote a code or a client secret.
      const message = observer.redact(messageOf(error));
      throw message === messageOf(error) ? error : new Error(message);
    }
  }

  async function shutDown(): Promise<void> {
    await router.running.drain();
    await Promise.all([supervisor.close(), router.pool.close()]);
    router.grants.close();
    await store.close();
    registry.close();
    observer.events$.complete();
  }

  function close({ drainMs = 0 } = {}): Promise<void> {
    closed ??= shutDown();
    if (drainMs <= 0) router.running.interruptAll();
    else setTimeout(() => router.running.interruptAll(), Math.min(drainMs, LONGEST_TIMER_MS)).unref();
    return closed;
  }

  return {
    ...createView(parts, EVERYTHING),
    async configure(next) {
      if (closed) throw new Error('The runtime is closed.');
      const resolved = resolveConfig(next);
      if (resolved.store !== parts.config.store) observer.warn('A change of "store" takes effect at the next start.');
      await apply(parts, { ...resolved, store: parts.config.store });
    },
    reconnect(name) {
      const server = serverNamed(name);
      void observer.outsideDelivery(() => server.reconnect());
    },
    async login(name, loginOptions = {}) {
      await withCredentials(name, (credentials) => credentials.login(loginOptions));
      if (registry.directory.slice(name)?.status.cause) serverNamed(name).reconnect();
      else serverNamed(name).link?.loginChanged();
    },
    async logout(name) {
      await withCredentials(name, (credentials) => credentials.logout());
      if (registry.directory.slice(name)?.status.state !== 'idle') serverNamed(name).reconnect();
    },
    close,
    [Symbol.asyncDispose]: () => close(),
  };
}

function assemble(config: ResolvedConfig, options: RuntimeOptions): Parts {
  const builtins: RouterContext['builtins'] = new WeakMap();
  const entries = new Map<string, ToolEntry>();
  for (const builtin of options.builtins ?? []) {
    if (entries.has(builtin.name)) throw new TypeError(`Two built-ins are named "${builtin.name}".`);
    entries.set(builtin.name, builtinEntry(builtin, builtins));
  }

  const secrets = new Secrets();
  const observer = new Observer(secrets, options.logger);
  const traceConnection = connectionTracer((name) => registry.directory.slice(name));
  const emit = (event: RuntimeEvent) => {
    if (event.type === 'transition') traceConnection(event);
    observer.emit(event);
  };
  const warn = observer.warn.bind(observer);
  const stateDir = options.stateDir ?? defaultStateDir();
  const store = openStore({ stateDir, url: config.store, warn });
  const registry: LiveRegistry = new LiveRegistry(entries, new Permissions(config), emit);
  const handlers = { elicit: options.elicit, sample: options.sample, expectsPeers: false };
  const publish = registry.publish.bind(registry);
  const supervisor = new Supervisor({ store, secrets, handlers, inspect: options.inspect, emit, warn, publish });
  const pool = new Pool();
  const router: RouterContext = {
    ...{ registry, observer, pool, builtins, approve: options.approve },
    waiting: new Waiting(registry.changes$),
    lanes: new Lanes(),
    running: new RunningCalls(),
    schemas: new Schemas(pool),
    grants: new Grants(store, (server) => supervisor.get(server)?.spec),
    hooks: hookListsOf(options.hooks, config.hooks),
    defaults: config.defaults,
    serverOf: (name) => supervisor.get(name),
  };
  return { config, options, stateDir, secrets, observer, store, registry, handlers, supervisor, router };
}

function apply(parts: Parts, config: ResolvedConfig): Promise<void> {
  const { secrets, observer, registry, router } = parts;
  parts.config = config;
  for (const secret of [config, ...config.servers].flatMap((part) => part.secrets)) secrets.add(secret);
  for (const secret of inheritedSecrets()) secrets.add(secret);
  observer.setAudit(config.audit);
  registry.configure(new Permissions(config), config.aliases);
  router.hooks = hookListsOf(parts.options.hooks, config.hooks);
  router.defaults = config.defaults;
  router.lanes.configure(config);
  for (const warning of [...config.warnings, ...malformedRuleWarnings(registry.permissions)]) observer.warn(warning);

  return observer.outsideDelivery(() => {
    const applied = parts.supervisor.apply(parts.config.servers);
    void reviewPermissions(parts);
    return applied;
  });
}
