import { z } from 'zod';
import { identityOf } from '../config/identity.js';
import type { ServerSpec } from '../config/spec.js';
import type { ToolEntry } from '../contract/registry.js';
import type { RecordKind, Store } from '../store/port.js';

const schema = z.object({ server: z.string().nullable(), tool: z.string() });
const GRANT: RecordKind<z.infer<typeof schema>> = { name: 'grant', version: 1, schema };

/** A person's "always" for one tool. It is bound to the server's command or URL, and not just to its name. */
export class Grants {
  constructor(
    private readonly store: Store,
    private readonly specOf: (server: string) => ServerSpec | undefined,
  ) {}

  /** A store that cannot be read grants nothing. */
  async has(tool: ToolEntry): Promise<boolean> {
    const stored = await this.store.read(GRANT, this.keyOf(tool)).catch(() => undefined);
    return stored?.status === 'found';
  }

  /** `has` for many tools, from one reading of the store. */
  async all(): Promise<(tool: ToolEntry) => boolean> {
    const keys = new Set((await this.store.list(GRANT).catch(() => [])).map(({ key }) => key));
    return (tool) => keys.size > 0 && keys.has(this.keyOf(tool));
  }

  add(tool: ToolEntry): Promise<void> {
    return this.store.write(GRANT, this.keyOf(tool), { server: tool.server, tool: tool.definition.name });
  }

  private keyOf({ server, definition }: ToolEntry): string {
    const spec = server === null ? undefined : this.specOf(server);
    return JSON.stringify([spec ? identityOf(spec) : server, definition.name]);
  }
}

export const GRANTED = { action: 'allow', reason: 'a person has allowed it always' } as const;
