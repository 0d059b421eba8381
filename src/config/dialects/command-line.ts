import { statSync } from 'node:fs';
import { EntryError } from '../errors.js';

const WORD = /(?:\$\{[^{}]*\}|"[^"]*"|'[^']*'|\S)+/g;
const QUOTED = /"([^"]*)"|'([^']*)'/g;
const SHELL_WORD = /^(&&|\|\|?|;|\d?[<>].*)$/;
const MAX_LENGTH = 8192;

/**
 * The words of a `command` that holds part of the command line. A path with spaces stays whole.
 * `locate` gives the path that a piece of the command stands for.
 */
export function splitCommand(command: string, locate: (text: string) => string): string[] {
  if (!/[\s"]/.test(command) || isFile(locate(command))) return [command];
  const words = wordsOf(command);
  const [first = ''] = words;
  const isPathWithSpaces = /[/\\]/.test(first) && !/^\s*["']/.test(command) && !isFile(locate(first));
  if (isPathWithSpaces || words.length === 0) return [command];
  if (/^\w+=/.test(first) || words.some((word) => SHELL_WORD.test(word))) {
    throw new EntryError('Its "command" needs a shell. Write "command": "sh" and "args": ["-c", "the whole line"].');
  }
  return words;
}

export function wordsOf(line: string): string[] {
  if (line.length > MAX_LENGTH) throw new EntryError('Its command line is too long to split. Use a list in "args".');
  return (line.match(WORD) ?? []).map((word) => word.replace(QUOTED, '$1$2'));
}

function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
