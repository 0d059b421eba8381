import { CommanderError } from 'commander';
import { relayLongDecimals } from '../text/exact-json.js';
import { messageOf } from '../text/printable.js';
import { createProgram } from './program.js';
import { isUsageError, tell } from './terminal.js';

export async function main(): Promise<void> {
  relayLongDecimals();
  try {
    await createProgram().parseAsync();
  } catch (error) {
    // Commander has printed its own errors, and throws for --help too.
    if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? 0 : 2;
    else {
      tell(`signalbox: ${messageOf(error)}`);
      process.exitCode = isUsageError(error) ? 2 : 1;
    }
  }
}
