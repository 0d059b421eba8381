import MiniSearch from 'minisearch';
import type { ToolEntry } from '../../contract/registry.js';
import { type Fields, fieldsOf } from './fields.js';
import { termsOf } from './terms.js';

const WEIGHTS = { name: 2, server: 1, description: 1, parameters: 0.4 };

/** Ranks tools by the words that they share with a query. */
export class WordIndex {
  readonly #index = new MiniSearch<Fields & { id: ToolEntry }>({
    fields: Object.keys(WEIGHTS),
    tokenize: termsOf,
    processTerm: (term) => term,
    searchOptions: { boost: WEIGHTS },
  });

  add(tool: ToolEntry): void {
    this.#index.add({ id: tool, ...fieldsOf(tool) });
  }

  remove(tool: ToolEntry): void {
    this.#index.remove({ id: tool, ...fieldsOf(tool) });
  }

  rank(query: string): ToolEntry[] {
    return this.#index.search(query).map((hit) => hit.id);
  }
}
