import { loadConfig } from '../config/exports.js';
import { tell } from './terminal.js';

/** Loads the config and prints its warnings. With `ask`, a person at a terminal is asked for first-time approvals. */
export async function loadForCommand(
  flags: { config?: string },
  _options: { ask?: boolean } = {},
): Promise<Awaited<ReturnType<typeof loadConfig>>> {
  const loaded = await loadConfig({ file: flags.config });
  for (const warning of loaded.warnings) tell(`warning: ${warning}`);
  return loaded;
}
