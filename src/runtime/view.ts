import type { RuntimeEvent } from '../contract/events.js';
import { INTERNALS, type Internals } from '../contract/internals.js';
import type { BuiltinTool, CallOptions } from '../contract/options.js';
import type { Outcome } from '../contract/outcome.js';
import type { Registry, ToolEntry } from '../contract/registry.js';
import type { View } from '../contract/runtime.js';
import { filter, map, Observable } from '../contract/rx.js';
import { isTracing } from '../observe/tracing.js';
import { EVERYTHING, narrow, type Scope } from '../policy/scope.js';
import { whenSettled } from '../registry/settled.js';
import { entryOf } from '../registry/slice.js';
import { builtinEntry } from '../router/builtins.js';
import { Call } from '../router/call.js';
import { routeRequest } from '../router/request.js';
import { routeCall } from '../router/router.js';
import { callableName } from '../text/names.js';
import type { Parts } from './parts.js';
import { explainAll } from './review.js';
import { traceCall, traceOtherRequest } from './traced.js';

const SETTLED_MS = 30_000;
const NO_OPTIONS: CallOptions = {};

/** The public interface over one scope. `whole` is the runtime's own snapshot, which the search index follows. */
export function createView(parts: Parts, scope: Scope, whole?: () => Registry): View {
  const { registry, observer, supervisor } = parts;
  const { snapshot, registry$ } = registry.project(scope);
  const wholeSnapshot = whole ?? snapshot;
  const internals = createInternals(parts, scope);
  const request = <Result>(server: string, method: string, params: object, options?: CallOptions) =>
    internals.request(server, method, { ...params }, options ?? NO_OPTIONS) as Promise<Outcome<Result>>;
  const events$ =
    scope === EVERYTHING
      ? observer.events$
      : observer.events$.pipe(
          map((it) => narrowed(parts, scope, it)),
          filter((it) => concerns(parts, scope, it)),
        );

  const view: View = {
    registry$: observer.shield(registry$),
    events$: observer.shield(events$),
    snapshot,
    async settled({ timeoutMs = SETTLED_MS } = {}) {
      const missed = (await whenSettled(registry, scope, timeoutMs)).map(
        ({ spec, status }) =>
          `The required server "${spec.name}" is not ready (${status.state}). ${status.cause?.message ?? ''}`,
      );
      if (missed.length > 0) throw new Error(missed.join(' ').trim());
      return snapshot();
    },
    call: (name, args, options) => internals.call(name, args, options ?? NO_OPTIONS),
    async search(query, { limit } = {}) {
      parts.search ??= import('../registry/search/index.js').then(
        ({ ToolSearch }) => new ToolSearch({ embed: parts.options.embed, warn: internals.warn }),
      );
      return (await parts.search).find(wholeSnapshot().tools, query, { limit, within: scope.hasTool });
    },
    getPrompt: (server, name, args, options) => request(server, 'prompts/get', { name, arguments: args }, options),
    readResource: (server, uri, options) => request(server, 'resources/read', { uri }, options),
    complete: (server, params, options) => request(server, 'completion/complete', params, options),
    watchResource: (server, uri) =>
      observer.shield(
        new Observable<{ uri: string }>((subscriber) => {
          const isUsable = () => scope.hasWhole(server) && registry.permissions.decideServer(server).action !== 'deny';
          const watchers = isUsable() ? supervisor.get(server)?.watchers : undefined;
          if (!watchers) throw new Error(`There is no server named "${server}" whose resources may be read.`);
          const complete = () => subscriber.complete();
          const next = () => supervisor.get(server)?.watchers === watchers || complete();
          subscriber.add(registry.changes$.subscribe({ next, complete }));
          return watchers.watch(uri, (update) => isUsable() && subscriber.next(update));
        }),
      ),
    view(rules) {
      const narrower = narrow(scope, rules, (server) => registry.directory.aliasesOf(server));
      return createView(parts, narrower, wholeSnapshot);
    },
  };
  return Object.assign(view, { [INTERNALS]: internals });
}

function createInternals(parts: Parts, scope: Scope): Internals {
  const { router, observer, store, stateDir } = parts;
  const ownEntries = new WeakMap<BuiltinTool, ToolEntry>();
  function ownEntryOf(tool: BuiltinTool): ToolEntry {
    if (!ownEntries.has(tool)) ownEntries.set(tool, builtinEntry(tool, router.builtins));
    return ownEntries.get(tool) as ToolEntry;
  }
  const ownScope = { ...scope, hasTool: scope.hasOwn };
  const call: Internals['call'] = (name, args, options) =>
    routeCall(router, new Call(String(name), args ?? {}, options, scope));
  const request: Internals['request'] = (server, method, params, options) =>
    routeRequest(router, new Call(method, params, options, scope), server);
  return {
    ...{ store, stateDir, logger: parts.options.logger },
    config: () => parts.config,
    call: (name, args, options) =>
      isTracing() ? traceCall(parts, call, name, args, options) : call(name, args, options),
    callOwn: (tool, args, options) =>
      routeCall(router, new Call(tool.name, args ?? {}, options, ownScope), ownEntryOf(tool)),
    offersOwn: (tool) =>
      scope.hasOwn(ownEntryOf(tool)) && parts.registry.permissions.decideOwn(ownEntryOf(tool)).action !== 'deny',
    request: (...given) => (isTracing() ? traceOtherRequest(parts, request, ...given) : request(...given)),
    decisions: async () => (await explainAll(parts)).filter(({ tool }) => scope.hasTool(tool)),
    allowAlways: (tool) => router.grants.add(tool),
    expectPeers() {
      parts.handlers.expectsPeers = true;
    },
    skipAdvice() {
      parts.skipsAdvice = true;
    },
    stderrOf: (server) => parts.supervisor.get(server)?.link?.transport?.output?.().stderr,
    load: () => ({ servers: router.lanes.load(), pool: router.pool.load() }),
    redact: (text) => observer.redact(text),
    warn: (message, server) => observer.warn(message, server),
  };
}

/** A change shows a tool's definition, which a view may see only if it lists that tool. */
function narrowed({ registry }: Parts, scope: Scope, event: RuntimeEvent): RuntimeEvent {
  if (event.type !== 'tools') return event;
  const changes = event.changes.filter(({ tool, before, after }) => {
    const entry = entryOf(callableName(event.server, tool), event.server, (after ?? before) as ToolEntry['definition']);
    return scope.hasTool(entry) && registry.permissions.decide(entry).action !== 'deny';
  });
  return { ...event, changes };
}

function concerns({ registry }: Parts, scope: Scope, event: RuntimeEvent): boolean {
  if (event.type === 'tools') return event.changes.length > 0;
  const tool = event.type === 'call' ? registry.directory.find(event.name) : undefined;
  if (tool) return scope.hasTool(tool);
  if (typeof event.server !== 'string') return false;
  return event.type === 'transition' ? scope.touches(event.server) : scope.hasWhole(event.server);
}
