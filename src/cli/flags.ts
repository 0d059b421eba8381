import { type Command, InvalidArgumentError, Option } from 'commander';
import { UsageError } from './terminal.js';

export interface Flags {
  config?: string;
  logLevel?: string;
  json?: boolean;
  watch?: boolean;
}

const LOG_LEVELS = ['debug', 'info', 'warn', 'error'];

/** A subcommand with the flags that every one takes. */
export function addCommand(program: Command, usage: string, description: string): Command {
  return program
    .command(usage)
    .description(description)
    .option('-c, --config <file>', 'read this file alone, in place of the scopes')
    .addOption(new Option('--log-level <level>', 'write the log to stderr').choices(LOG_LEVELS));
}

export function wholeNumber(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('Expected a whole number above 0.');
  return Number(text);
}

export function parsePair(word: string): [key: string, value: string] {
  const at = word.indexOf('=');
  if (at < 1) throw new UsageError(`Expected key=value, not "${word}".`);
  return [word.slice(0, at), word.slice(at + 1)];
}
