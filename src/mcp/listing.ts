import type { ListKind } from '../contract/catalogue.js';
import { within } from './errand.js';
import { LinkError, METHOD_NOT_FOUND, resultOf } from './reply.js';
import type { Session } from './session.js';

const LISTS = {
  tools: { method: 'tools/list', capability: 'tools' },
  prompts: { method: 'prompts/list', capability: 'prompts' },
  resources: { method: 'resources/list', capability: 'resources' },
  resourceTemplates: { method: 'resources/templates/list', capability: 'resources' },
} as const;
const MAX_PAGES = 1000;
const MAX_ITEMS = 50_000;

export const LIST_KINDS = Object.keys(LISTS) as ListKind[];

export function isAdvertised({ profile }: Session, kind: ListKind): boolean {
  return Boolean(profile.capabilities?.[LISTS[kind].capability]);
}

/** Every page of one list, unchecked. */
export function readList(session: Session, kind: ListKind, timeoutMs: number) {
  const { method } = LISTS[kind];
  return within(timeoutMs, async (waiter): Promise<{ items: unknown[]; warning?: string }> => {
    const items: unknown[] = [];
    const cursors = new Set<unknown>();
    let cursor: unknown;
    while (cursors.size < MAX_PAGES && items.length < MAX_ITEMS) {
      const reply = await session.ask(method, cursor === undefined ? {} : { cursor }, waiter);
      if (reply.error?.code === METHOD_NOT_FOUND && cursor === undefined) return { items };
      // An empty cursor is a cursor to some servers, and the end to others.
      if (reply.error && cursor === '') return { items };
      const result = resultOf(method, reply);
      const page = result[kind] ?? [];
      if (!Array.isArray(page))
        throw new LinkError({ kind: 'protocol', message: `Its ${method} result holds no list.` });
      for (const item of page.slice(0, MAX_ITEMS + 1 - items.length)) items.push(item);
      cursor = result.nextCursor ?? undefined;
      if (items.length <= MAX_ITEMS && (cursor === undefined || cursors.has(cursor))) return { items };
      cursors.add(cursor);
    }
    const warning = `Its ${method} was cut short at the limit of ${MAX_PAGES} pages or ${MAX_ITEMS} items.`;
    return { items: items.slice(0, MAX_ITEMS), warning };
  });
}
