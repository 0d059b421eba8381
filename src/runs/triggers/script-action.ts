import { readFile } from 'node:fs/promises';
import type { View } from '../../contract/view.js';
import { decodeText } from '../../text/decode-text.js';
import { messageOf } from '../../text/printable.js';
import { newScriptRun, resumeScript } from '../scripts/run-script.js';
import type { Action, RunLog } from './action.js';

/** The file is read for each event, and a run keeps the code that it began with. */
export function scriptAction(view: View, path: string, log?: RunLog): Action {
  return {
    begin: async (event) => newScriptRun(view, { code: await readScript(path), input: event }),
    proceed: (run, signal) =>
      resumeScript(view, run.record, { opened: run, signal, onLog: (line) => log?.(run.record.id, line) }),
  };
}

export async function readScript(path: string): Promise<string> {
  try {
    const code = decodeText(await readFile(path));
    // It would finish each event without a call, and an editor empties a file as it saves it.
    if (code.trim() === '') throw new Error('it is empty.');
    return code;
  } catch (error) {
    const isMissing = (error as NodeJS.ErrnoException).code === 'ENOENT';
    throw new Error(`The script ${path} ${isMissing ? 'does not exist.' : `cannot be read: ${messageOf(error)}`}`);
  }
}
