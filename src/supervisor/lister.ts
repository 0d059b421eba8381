import { isDeepStrictEqual } from 'node:util';
import type { Tool } from '@modelcontextprotocol/client';
import type { Listing } from '../../machines/ports.js';
import { suggestion } from '../config/near-miss.js';
import type { ServerSpec } from '../config/spec.js';
import type { Catalogue, ListKind } from '../contract/catalogue.js';
import { LONGEST_TIMER_MS } from '../contract/timers.js';
import { sift } from '../mcp/definitions.js';
import type { Link } from '../mcp/link.js';
import { isAdvertised, LIST_KINDS, readList } from '../mcp/listing.js';
import { MODERN_VERSION } from '../mcp/modern-session.js';
import { paramHeaderProblem } from '../mcp/param-headers.js';
import type { Session } from '../mcp/session.js';
import { heldTools } from '../policy/pins.js';
import { callablePrefix } from '../policy/rules.js';
import type { Store } from '../store/port.js';
import { messageOf } from '../text/printable.js';

/** The other lists may not hold the tools up for longer. One that is late is tried again. */
const SIDE_LIST_MS = { first: 2000, later: 10_000 };

export const EMPTY_CATALOGUE: Catalogue = {
  ...{ tools: [], prompts: [], resources: [], resourceTemplates: [] },
  ...{ profile: {}, held: [], warnings: {} },
};

/** Reads one link's lists into a catalogue. */
export class Lister {
  private failed: ListKind[] = [];

  constructor(
    private readonly link: Link,
    private readonly session: Session,
    private readonly spec: () => ServerSpec,
    private readonly store: Store,
  ) {}

  /** Rejects if the tools cannot be read. The machine holds the deadline for those. */
  async listAll(known = EMPTY_CATALOGUE): Promise<Listing> {
    const { session, link } = this;
    const sideMs = Math.min(SIDE_LIST_MS.first, this.spec().settings.connectTimeoutMs / 4);
    link.outdated.clear();
    const next: Catalogue = {
      ...known,
      profile: { transport: link.transport?.kind, ...session.profile },
      warnings: {},
    };
    const failures = LIST_KINDS.map((kind) => {
      if (isAdvertised(session, kind)) {
        return kind === 'tools' ? this.read(kind, next, LONGEST_TIMER_MS) : this.tryRead(kind, next, sideMs);
      }
      const forget = () => void Object.assign(next, { [kind]: EMPTY_CATALOGUE[kind] });
      // Some servers have tools and do not say so.
      return kind === 'tools' ? this.read(kind, next, sideMs).catch(forget) : forget();
    });
    return this.conclude(known, next, await Promise.all(failures));
  }

  /** Reads the lists that changed or failed. With none such, it reads the tools. */
  async refresh(known = EMPTY_CATALOGUE): Promise<Listing> {
    const kinds = new Set([...this.link.outdated, ...this.failed]);
    if (kinds.size === 0) kinds.add('tools');
    this.link.outdated.clear();
    this.failed = [];
    const next = { ...known, warnings: { ...known.warnings } };
    const { connectTimeoutMs } = this.spec().settings;
    const failures = [...kinds].map((kind) =>
      this.tryRead(kind, next, kind === 'tools' ? connectTimeoutMs : Math.min(connectTimeoutMs, SIDE_LIST_MS.later)),
    );
    return this.conclude(known, next, await Promise.all(failures));
  }

  private conclude(known: Catalogue, next: Catalogue, failures: (string | undefined)[]): Listing {
    return { catalogue: isDeepStrictEqual(known, next) ? known : next, failure: failures.find(Boolean) };
  }

  private tryRead(kind: ListKind, into: Catalogue, timeoutMs: number): Promise<string | undefined> {
    return this.read(kind, into, timeoutMs).catch((error) => {
      if (kind !== 'tools' && !isAdvertised(this.session, kind)) return undefined;
      this.failed.push(kind);
      return messageOf(error);
    });
  }

  private async read(kind: ListKind, into: Catalogue, timeoutMs: number): Promise<undefined> {
    const spec = this.spec();
    if (kind === 'tools') this.link.answersWhenListed = this.link.answers;
    const { items, warning } = await readList(this.session, kind, timeoutMs);
    const isTools = kind === 'tools';
    const checksHeaders =
      isTools && into.profile.transport === 'http' && into.profile.protocolVersion === MODERN_VERSION;
    const { kept, warnings } = sift(
      kind,
      isTools ? items.filter((tool) => passesFilters(spec, (tool as Tool | null)?.name)) : items,
      into[kind],
      checksHeaders ? (tool) => paramHeaderProblem(tool as Tool) : undefined,
    );
    if (isTools) into.held = spec.settings.pin ? await heldTools(this.store, spec, kept as Tool[]) : [];
    into.warnings[kind] = [...warnings, ...(warning ? [warning] : []), ...(isTools ? mistypedNames(spec, items) : [])];
    Object.assign(into, { [kind]: kept });
  }
}

function passesFilters({ includeTools, excludeTools }: ServerSpec, name = ''): boolean {
  return (includeTools?.includes(name) ?? true) && !excludeTools.includes(name);
}

/** Only near misses: another client's list of exclusions may hold for all servers, and name tools of the others. */
function mistypedNames({ name: server, includeTools = [], excludeTools }: ServerSpec, tools: unknown[]): string[] {
  const written = [...includeTools, ...excludeTools];
  if (written.length === 0) return [];
  const names = tools.map((tool) => (tool as Tool | null)?.name).filter((name) => typeof name === 'string');
  return written
    .filter((name) => !names.includes(name))
    .flatMap((name) => {
      const own = name.replace(callablePrefix(server), '');
      const hint = names.includes(own) ? ` Did you mean "${own}"?` : suggestion(own, names);
      return hint ? `"${name}" in its includeTools or excludeTools matches no tool.${hint}` : [];
    });
}
