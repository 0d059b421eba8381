import type { RuntimeOptions } from '../../contract/options.js';
import type { ToolEntry } from '../../contract/registry.js';
import { WordIndex } from './word-index.js';

const DEFAULT_LIMIT = 10;
const MAX_QUERY_LENGTH = 2000;

export class ToolSearch {
  readonly #words = new WordIndex();
  #tools: readonly ToolEntry[] = [];

  // biome-ignore lint/complexity/noUselessConstructor: the options are for ranking by meaning.
  constructor(_options: { embed?: RuntimeOptions['embed']; warn(message: string): void }) {}

  /** The best of `tools` for a query, best first. */
  async find(
    tools: readonly ToolEntry[],
    query: string,
    { limit = DEFAULT_LIMIT, within = () => true }: { limit?: number; within?(tool: ToolEntry): boolean },
  ): Promise<ToolEntry[]> {
    this.#follow(tools);
    const sought = query.slice(0, MAX_QUERY_LENGTH).trim();
    const named = tools.filter((tool) => tool.name === sought || tool.definition.name === sought);
    return [...new Set([...named, ...this.#words.rank(sought)])].filter(within).slice(0, limit);
  }

  #follow(tools: readonly ToolEntry[]): void {
    if (tools === this.#tools) return;
    const gone = new Set(this.#tools);
    for (const tool of tools) if (!gone.delete(tool)) this.#words.add(tool);
    for (const tool of gone) this.#words.remove(tool);
    this.#tools = tools;
  }
}
