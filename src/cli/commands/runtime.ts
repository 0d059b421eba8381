import type { Command } from 'commander';
import { addCommand, wholeNumber } from '../flags.js';

export function addRuntimeCommands(program: Command): void {
  const add = (usage: string, description: string) =>
    addCommand(program, usage, description)
      .option('--url <url>', 'work on a running gateway')
      .option('--json', 'print JSON');
  const wait = ['--timeout <ms>', 'wait this long for servers (default: 30000)', wholeNumber] as const;

  add('status', 'connect to every server and say how each is doing')
    .option(...wait)
    .action(async (flags) => (await import('../status.js')).showStatus(flags));

  add('watch', 'keep the servers connected and show their states as they change')
    .option('--watch', 'reload when a config file changes')
    .action(async (flags) => (await import('../watch.js')).watch(flags));

  add('tools', 'list the tools, each with its permission and the rule behind it')
    .option(...wait)
    .action(async (flags) => (await import('../tools.js')).showTools(flags));

  add('call <name> [arguments...]', `call a tool, with '{"a":1}' or a=1 as arguments, or - for JSON on stdin`)
    .option('-y, --yes', 'approve this one call')
    .option('--timeout <ms>', "in place of the server's timeoutMs", wholeNumber)
    .action(async (name, words, flags) => (await import('../call.js')).call(name, words, flags));
}
