import SearchableMap from 'minisearch/SearchableMap';
import type { ToolEntry } from '../../contract/registry.js';
import { type Field, fieldsOf } from './fields.js';
import { synonymsOf } from './synonyms.js';
import { termsOf } from './terms.js';

// Lengths are held against the mean of real tools, not the current mean, so that no tool's weights depend on others.
const FIELDS: Record<Field, { weight: number; usualLength: number }> = {
  name: { weight: 3, usualLength: 3 },
  server: { weight: 1, usualLength: 2 },
  summary: { weight: 1, usualLength: 8 },
  description: { weight: 1, usualLength: 26 },
  parameters: { weight: 0.4, usualLength: 19 },
};
const SATURATION = 1.2;
const LENGTH_EFFECT = 0.75;
const NEAR_TERM_WEIGHT = 0.5;
const MIN_NEAR_LENGTH = 4;
/** A shorter word is one letter away from too many others. */
const MIN_TYPO_LENGTH = 6;
const SERVER_SHARE = 0.3;

/**
 * BM25F: a term's counts in all fields are added up before they saturate. MiniSearch scores each field apart, which
 * counts a word twice when a description repeats the name, so only its term dictionary is used.
 */
export class WordIndex {
  readonly #postings = new SearchableMap<Map<ToolEntry, number>>();
  #size = 0;

  add(tool: ToolEntry): void {
    for (const [term, count] of weightedCounts(tool)) {
      this.#postings.fetch(term, () => new Map()).set(tool, count / (SATURATION + count));
    }
    this.#size++;
  }

  remove(tool: ToolEntry): void {
    for (const term of weightedCounts(tool).keys()) {
      const tools = this.#postings.get(term);
      if (tools?.delete(tool) && tools.size === 0) this.#postings.delete(term);
    }
    this.#size--;
  }

  /** The tools that share a term with the query, each with its score. */
  score(query: string): Map<ToolEntry, number> {
    const terms = new Set(termsOf(query));
    const [scores = new Map<ToolEntry, number>(), ...others] = Array.from(terms, (term) => this.#scoreTerm(term));
    for (const other of others) for (const [tool, score] of other) scores.set(tool, (scores.get(tool) ?? 0) + score);
    // A server's tools share a subject, so its best match speaks for the others.
    const best = new Map<string | null, number>();
    for (const [{ server }, score] of scores) best.set(server, Math.max(best.get(server) ?? 0, score));
    for (const [tool, score] of scores) scores.set(tool, score + SERVER_SHARE * (best.get(tool.server) ?? 0));
    return scores;
  }

  #scoreTerm(sought: string): Map<ToolEntry, number> {
    const scores = new Map<ToolEntry, number>();
    for (const term of new Set([sought, ...this.#termsNear(sought)])) {
      const tools = this.#postings.get(term);
      if (!tools) continue;
      const rarity = Math.log(1 + (this.#size - tools.size + 0.5) / (tools.size + 0.5));
      const weight = term === sought ? rarity : rarity * NEAR_TERM_WEIGHT;
      for (const [tool, strength] of tools) scores.set(tool, Math.max(scores.get(tool) ?? 0, weight * strength));
    }
    return scores;
  }

  /** Synonyms and longer words that begin with it; failing those, what it may be a typo of. */
  #termsNear(term: string): string[] {
    if (term.length < MIN_NEAR_LENGTH) return synonymsOf(term);
    const near = [...synonymsOf(term), ...this.#postings.atPrefix(term).keys()];
    return near.length > 0 || term.length < MIN_TYPO_LENGTH ? near : [...this.#postings.fuzzyGet(term, 1).keys()];
  }
}

function weightedCounts(tool: ToolEntry): Map<string, number> {
  const counts = new Map<string, number>();
  for (const [field, text] of Object.entries(fieldsOf(tool))) {
    const { weight, usualLength } = FIELDS[field as Field];
    const terms = termsOf(text);
    const share = weight / (1 - LENGTH_EFFECT + (LENGTH_EFFECT * terms.length) / usualLength);
    for (const term of terms) counts.set(term, (counts.get(term) ?? 0) + share);
  }
  return counts;
}
