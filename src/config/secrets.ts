const MASK = '[redacted]';
const CUT = '…';
const MIN_LENGTH = 4;
const MIN_LINE_LENGTH = 16;
const CAPACITY = 8192;

/** Hides known secrets in text: as they are, and as they would stand in a URL or in JSON. */
export class Secrets {
  // The first to come are the config's, which stay in use. Later ones are mostly tokens, which get replaced.
  readonly #first = new Set<string>();
  readonly #recent = new Set<string>();
  #longestFirst: string[] | undefined = [];

  add(value: string): void {
    if (value.length < MIN_LENGTH) return;
    const lines = value.split(/\r?\n/).filter((line) => line.length >= MIN_LINE_LENGTH);
    const inUrl = encodeURIComponent(Buffer.from(value).toString());
    const inQuery = new URLSearchParams({ v: value }).toString().slice(2);
    for (const form of [value, inUrl, inQuery, JSON.stringify(value).slice(1, -1), ...lines]) this.#remember(form);
  }

  redact(text: string): string {
    this.#longestFirst ??= [...this.#first, ...this.#recent].sort((a, b) => b.length - a.length);
    let hidden = text;
    for (const secret of this.#longestFirst) if (hidden.includes(secret)) hidden = hidden.replaceAll(secret, MASK);
    return hidden.includes(CUT) ? this.#withoutStumps(hidden, this.#longestFirst) : hidden;
  }

  /** A quotation that was shortened may end in the first part of a secret. Its cut is the last in the text. */
  #withoutStumps(text: string, secrets: string[]): string {
    const cut = text.lastIndexOf(CUT);
    for (const secret of secrets) {
      const first = Math.max(0, cut - secret.length);
      const tail = text.slice(first, cut);
      const head = secret.slice(0, MIN_LENGTH);
      for (let at = tail.indexOf(head); at >= 0; at = tail.indexOf(head, at + 1)) {
        if (secret.startsWith(tail.slice(at))) return text.slice(0, first + at) + MASK + text.slice(cut);
      }
    }
    return text;
  }

  #remember(form: string): void {
    if (this.#first.has(form)) return;
    if (!this.#recent.delete(form)) this.#longestFirst = undefined;
    (this.#first.size < CAPACITY ? this.#first : this.#recent).add(form);
    const [oldest] = this.#recent;
    if (oldest !== undefined && this.#recent.size > CAPACITY) this.#recent.delete(oldest);
  }
}
