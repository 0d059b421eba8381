import { appendFileSync, mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import type { ResolvedConfig } from '../config/spec.js';
import type { CallEvent } from '../contract/events.js';
import { messageOf, printable } from '../text/printable.js';

const FORMAT_VERSION = 1;

/** One JSON line per call. Each is appended by itself, so a crash loses none and the file can be rotated. */
export class AuditLog {
  private isFailing = false;

  constructor(
    readonly settings: NonNullable<ResolvedConfig['audit']>,
    private readonly warn: (message: string) => void,
  ) {}

  write({ at, name, server, tool, caller, decision, durationMs, error }: CallEvent, args: unknown): void {
    const { file } = this.settings;
    const record = {
      ...{ version: FORMAT_VERSION, at, name, server, tool, caller },
      ...{ decision: decision?.action, reason: decision?.reason, rule: decision?.rule },
      ...{ outcome: error?.code ?? 'ok', delivery: error?.delivery ?? 'answered', durationMs, arguments: args },
    };
    try {
      mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
      appendFileSync(file, `${printable(JSON.stringify(record))}\n`, { mode: 0o600 });
      this.isFailing = false;
    } catch (problem) {
      if (!this.isFailing) this.warn(`The audit log cannot be written: ${messageOf(problem)}`);
      this.isFailing = true;
    }
  }
}
