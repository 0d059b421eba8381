import type { RuntimeOptions } from '../../contract/options.js';
import type { ToolEntry } from '../../contract/registry.js';
import { formatDuration } from '../../text/printable.js';
import { fieldsOf } from './fields.js';

const BATCH_SIZE = 64;
const BATCH_TIMEOUT_MS = 10_000;
const MAX_TEXT_LENGTH = 2000;

type Embed = NonNullable<RuntimeOptions['embed']>;

/** Scores tools by the host's embeddings. A tool is embedded once, when a search first needs it. */
export class MeaningIndex {
  readonly #embed: Embed;
  readonly #vectors = new WeakMap<ToolEntry, Float32Array>();
  #filling: Promise<void> | undefined;

  constructor(embed: Embed) {
    this.#embed = embed;
  }

  /** The cosine of each tool with the query. Rejects if the host's function fails. */
  async score(tools: ToolEntry[], query: string): Promise<Map<ToolEntry, number>> {
    while (this.#filling) await this.#filling;
    this.#filling = this.#fill(tools).finally(() => {
      this.#filling = undefined;
    });
    await this.#filling;
    const [sought] = (await this.#unitVectors([query])) as [Float32Array];
    return new Map(tools.map((tool) => [tool, dot(sought, this.#vectors.get(tool) as Float32Array)]));
  }

  async #fill(tools: ToolEntry[]): Promise<void> {
    const lacking = tools.filter((tool) => !this.#vectors.has(tool));
    while (lacking.length > 0) {
      const batch = lacking.splice(0, BATCH_SIZE);
      const vectors = await this.#unitVectors(batch.map(textOf));
      for (const [index, tool] of batch.entries()) this.#vectors.set(tool, vectors[index] as Float32Array);
    }
  }

  async #unitVectors(texts: string[]): Promise<Float32Array[]> {
    const vectors = await new Promise<number[][]>((resolve, reject) => {
      const late = () => reject(new Error(`it gave no answer in ${formatDuration(BATCH_TIMEOUT_MS)}`));
      const timer = setTimeout(late, BATCH_TIMEOUT_MS).unref();
      Promise.resolve(this.#embed(texts))
        .then(resolve, reject)
        .finally(() => clearTimeout(timer));
    });
    if (vectors.length !== texts.length) throw new Error(`it gave ${vectors.length} vectors for ${texts.length} texts`);
    return vectors.map((numbers) => {
      const vector = Float32Array.from(numbers);
      const length = Math.sqrt(dot(vector, vector));
      if (!Number.isFinite(length)) throw new Error('it gave a vector that is not all numbers');
      return vector.map((value) => value / (length || 1));
    });
  }
}

function textOf(tool: ToolEntry): string {
  const { server, name, description, parameters } = fieldsOf(tool);
  return `${server} ${name}: ${description}\n${parameters}`.trim().slice(0, MAX_TEXT_LENGTH);
}

function dot(a: Float32Array, b: Float32Array): number {
  if (a.length !== b.length) throw new Error(`it gave vectors of ${a.length} and of ${b.length} numbers`);
  let sum = 0;
  for (let index = 0; index < a.length; index++) sum += (a[index] as number) * (b[index] as number);
  return sum;
}
