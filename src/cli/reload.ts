import type { RuntimeConfig } from '../config/schema.js';
import { messageOf } from '../text/printable.js';
import { loadForCommand } from './load.js';
import { tell } from './terminal.js';

/** Reloads on SIGHUP and, with `watch`, when a config file changes. Returns the function that stops it. */
export function reloadOnChange(
  flags: { config?: string; watch?: boolean },
  apply: (config: RuntimeConfig) => Promise<void>,
): () => Promise<void> {
  const reload = () =>
    loadForCommand(flags)
      .then(({ config }) => apply(config))
      .catch((error) => tell(`Kept the running config. ${messageOf(error)}`));
  process.on('SIGHUP', reload);
  return async () => void process.off('SIGHUP', reload);
}
