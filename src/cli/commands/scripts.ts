import type { Command } from 'commander';
import { loadSafely } from '../../process/lazy.js';
import { addCommand, addDataCommand, addRemoteCommand, wholeNumber } from '../flags.js';

export function addScriptCommands(program: Command): void {
  addRemoteCommand(program, 'run <file>', 'run a JavaScript or TypeScript script that calls tools, or - for stdin')
    .option('--id <id>', 'make the run durable: the same id goes on where it stopped')
    .option('--caller <name>', "use this caller's runs and logins, such as ana or client:ana")
    .option('--input <json>', 'the global `input` of the script')
    .option('--wait', 'sleep until what the run waits for is there, and go on')
    .option('--json', 'print the whole result')
    .action(async (file, flags) => (await loadSafely(() => import('../run.js'))).run(file, flags));

  addRemoteCommand(
    program,
    'runs [show|retry|remove] [id]',
    'list the durable runs, show the calls of one, retry the call that it failed on, or remove it',
  )
    .option(
      '--caller <name>',
      'whose runs, such as ana or client:ana (default: all to list and show, and otherwise your own)',
    )
    .option('--wait', 'with retry: as for run')
    .option('--json', 'print JSON')
    .action(async (verb, id, flags) => (await loadSafely(() => import('../runs.js'))).runs(verb, id, flags));

  addCommand(program, 'work', "run the config's triggers until it is stopped")
    .option('--watch', 'reload when a config file changes')
    .action(async (flags) => (await loadSafely(() => import('../work.js'))).work(flags));

  addDataCommand(program, 'trigger <name> [json]', 'store an event for a trigger, with this data, or - for stdin')
    .option('--id <id>', 'the same id is one event, however often it is sent')
    .action(async (name, json, flags) => (await loadSafely(() => import('../trigger.js'))).trigger(name, json, flags));

  addRemoteCommand(program, 'types', "print TypeScript declarations of the servers' tools")
    .option('--check [file]', 'say how this saved file differs (default: signalbox.d.ts)')
    .option('--timeout <ms>', 'wait this long for servers (default: 30000)', wholeNumber)
    .action(async (flags) => (await loadSafely(() => import('../types.js'))).types(flags));
}
