import { setImmediate } from 'node:timers/promises';
import type { RuntimeOptions } from '../../contract/options.js';
import type { ToolEntry } from '../../contract/registry.js';
import { compareNames } from '../../text/names.js';
import { messageOf } from '../../text/printable.js';
import { MeaningIndex } from './meaning-index.js';
import { NameIndex } from './name-index.js';
import { WordIndex } from './word-index.js';

const DEFAULT_LIMIT = 10;
const MAX_QUERY_LENGTH = 2000;
const TOOLS_PER_TICK = 100;
/** The constant of reciprocal rank fusion. */
const RANK_OFFSET = 60;

type Scores = Map<ToolEntry, number>;

export class ToolSearch {
  readonly #names = new NameIndex();
  readonly #words = new WordIndex();
  readonly #meanings: MeaningIndex | undefined;
  readonly #warn: (message: string) => void;
  #tools: readonly ToolEntry[] = [];
  #updating: Promise<void> | undefined;

  constructor({ embed, warn }: { embed?: RuntimeOptions['embed']; warn(message: string): void }) {
    this.#meanings = embed && new MeaningIndex(embed);
    this.#warn = warn;
  }

  /** The best of `tools` for a query, best first. */
  async find(
    tools: readonly ToolEntry[],
    query: string,
    { limit = DEFAULT_LIMIT, within = () => true }: { limit?: number; within?(tool: ToolEntry): boolean },
  ): Promise<ToolEntry[]> {
    const sought = query.slice(0, MAX_QUERY_LENGTH).trim();
    if (sought === '' || limit < 1) return [];
    while (this.#updating || this.#tools !== tools) {
      this.#updating ??= this.#update(tools).finally(() => {
        this.#updating = undefined;
      });
      await this.#updating;
    }
    const named = this.#names.named(sought);
    let scores = this.#words.score(sought);
    try {
      const meanings = await this.#meanings?.score(tools.filter(within), sought);
      if (meanings) scores = fuse([scores, meanings].map((each) => best(each, Infinity, within)));
    } catch (error) {
      this.#warn(`The search ranks by words alone, because \`embed\` failed: ${messageOf(error)}`);
    }
    for (const [tool, exactness] of named) {
      const score = scores.get(tool) ?? 0;
      named.set(tool, exactness + score / (1 + score));
      scores.delete(tool);
    }
    return [...best(named, limit, within), ...best(scores, limit, within)].slice(0, limit);
  }

  /** Touches only the tools that came or went, a few at a time, so that calls go on meanwhile. */
  async #update(tools: readonly ToolEntry[]): Promise<void> {
    const gone = new Set(this.#tools);
    const added = tools.filter((tool) => !gone.delete(tool));
    for (const [count, tool] of [...added, ...gone].entries()) {
      for (const index of [this.#names, this.#words]) index[gone.has(tool) ? 'remove' : 'add'](tool);
      if ((count + 1) % TOOLS_PER_TICK === 0) await setImmediate();
    }
    this.#tools = tools;
  }
}

function best(scores: Scores, limit: number, within: (tool: ToolEntry) => boolean): ToolEntry[] {
  const entries = [...scores].filter(([tool]) => within(tool));
  // Sorting plain numbers is quick, and leaves only the few best to compare by name.
  const floor = new Float64Array(entries.map(([, score]) => score)).sort().at(-limit) ?? 0;
  return entries
    .filter(([, score]) => entries.length <= limit || score >= floor)
    .sort((a, b) => b[1] - a[1] || compareNames(a[0].name, b[0].name))
    .map(([tool]) => tool);
}

function fuse(rankings: ToolEntry[][]): Scores {
  const scores: Scores = new Map();
  for (const ranking of rankings) {
    for (const [rank, tool] of ranking.entries()) scores.set(tool, (scores.get(tool) ?? 0) + 1 / (RANK_OFFSET + rank));
  }
  return scores;
}
