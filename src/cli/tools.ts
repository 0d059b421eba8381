import { shorten } from '../text/printable.js';
import { type SourceFlags, settledSnapshot, withSource } from './source.js';
import { NO_SERVERS, reportDownServers } from './status.js';
import { type Cell, formatTable, printJson, tell } from './terminal.js';

const STYLES = { allow: 'green', ask: 'yellow', deny: 'red' } as const;
const DESCRIPTION_LENGTH = 100;

export function showTools(flags: SourceFlags & { timeout?: number }): Promise<void> {
  return withSource(flags, {}, async (source, stopping) => {
    const registry = await settledSnapshot(source, flags.timeout);
    if (stopping.aborted) return 1;
    const rows = await source.decisions();
    if (flags.json) {
      printJson({
        tools: rows.map(({ tool, decision: { action, reason, rule } }) => ({
          ...tool,
          decision: { action, reason, rule },
        })),
      });
    } else if (Object.keys(registry.servers).length === 0) tell(NO_SERVERS);
    else {
      const cells = rows.map(({ tool, decision }): Cell[] => [
        tool.name,
        { text: decision.action, style: STYLES[decision.action] },
        decision.reason,
        shorten(
          (typeof tool.definition.description === 'string' ? tool.definition.description : '')
            .trim()
            .replace(/\s+/g, ' '),
          DESCRIPTION_LENGTH,
        ),
      ]);
      const lines = formatTable(['TOOL', 'DECISION', 'BECAUSE', 'DESCRIPTION'], cells, process.stdout.columns);
      process.stdout.write(`${lines.join('\n')}\n`);
    }
    return reportDownServers(registry);
  });
}
