import type { ResolvedConfig } from '../config/spec.js';
import type { CallEvent } from '../contract/events.js';
import type { Entry } from '../ledger/entry.js';
import { stringifyJson } from '../text/exact-json.js';
import { haveSameItems } from '../text/json.js';
import { messageOf, printable, shortenField } from '../text/printable.js';
import { AppendFile } from './append-file.js';

const FORMAT_VERSION = 1;

type AuditSettings = NonNullable<ResolvedConfig['audit']>;

/** One JSON line per call. Each is written before its caller hears the outcome, so a crash loses none. */
export class AuditLog {
  readonly #file: AppendFile;
  readonly #showsArguments: boolean;
  readonly #withoutSecrets: (data: unknown) => unknown;
  readonly #warn: (message: string) => void;
  #lines = '';
  #lastSubject: { from: unknown[]; json: string } | undefined;
  #isFailing = false;

  constructor(settings: AuditSettings, withoutSecrets: (data: unknown) => unknown, warn: (message: string) => void) {
    this.#file = new AppendFile(settings.file);
    this.#showsArguments = settings.arguments === true;
    this.#withoutSecrets = withoutSecrets;
    this.#warn = warn;
  }

  write(event: CallEvent, args: unknown): void {
    const { at, durationMs, error, tries, replayed } = event;
    this.#append(() => {
      const start = `{"version":${FORMAT_VERSION},"at":${at},${this.#subjectOf(event)}`;
      if (!(error || tries || replayed || this.#showsArguments))
        return `${start},"outcome":"ok","delivery":"answered","durationMs":${durationMs}}`;
      const ending = {
        outcome: error?.code ?? 'ok',
        delivery: error?.delivery ?? 'answered',
        callId: error?.callId,
        durationMs,
        tries,
        replayed,
        arguments: this.#showsArguments ? this.#withoutSecrets(args) : undefined,
      };
      return `${start},${membersOf(ending)}}`;
    });
  }

  /** For what the ledger learns of a call afterwards: that its process died, its resolution, or its late outcome. */
  writeEntry(event: 'found' | 'resolved' | 'late-outcome', entry: Entry): void {
    const { id, name, target, caller, run, state, outcome, resolution, args } = entry;
    const record = {
      version: FORMAT_VERSION,
      at: Date.now(),
      event,
      name,
      server: target.server,
      tool: shortenField(target.tool),
      caller,
      run,
      outcome: outcome?.ok === false ? outcome.error.code : state === 'not-run' ? state : 'ok',
      delivery: state === 'not-run' ? 'not-sent' : state,
      callId: id,
      resolution,
      arguments: this.#showsArguments ? this.#withoutSecrets(args) : undefined,
    };
    this.#append(() => `{${membersOf(record)}}`);
  }

  close(): void {
    this.#flush();
    this.#file.close();
  }

  /** Who called what, and which rule decided. Calls come in runs that share this, and it is most of a line's cost. */
  #subjectOf({ name, server, tool, caller, run, decision }: CallEvent): string {
    const from = [name, server, tool, caller, run, decision?.action, decision?.reason, decision?.rule];
    if (this.#lastSubject && haveSameItems(this.#lastSubject.from, from)) return this.#lastSubject.json;
    const json = membersOf({
      name: shortenField(name),
      server,
      tool: shortenField(tool),
      caller: shortenField(caller),
      run,
      decision: decision?.action,
      reason: shortenField(decision?.reason),
      rule: decision?.rule,
    });
    this.#lastSubject = { from, json };
    return json;
  }

  /** The calls that end together share one write. It is queued before their promises settle, so it runs before their callers do. */
  #append(lineOf: () => string): void {
    try {
      if (this.#lines === '') void Promise.resolve().then(this.#flush);
      this.#lines += `${lineOf()}\n`;
    } catch (problem) {
      this.#fail(problem);
    }
  }

  readonly #flush = (): void => {
    const lines = this.#lines;
    if (lines === '') return;
    this.#lines = '';
    try {
      this.#file.append(lines);
      this.#isFailing = false;
    } catch (problem) {
      this.#fail(problem);
    }
  };

  #fail(problem: unknown): void {
    const wasFailing = this.#isFailing;
    this.#isFailing = true;
    if (!wasFailing) this.#warn(`The audit log cannot be written: ${messageOf(problem)}`);
  }
}

const membersOf = (record: object) => printable(stringifyJson(record)).slice(1, -1);
