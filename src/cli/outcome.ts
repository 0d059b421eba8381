import type { Outcome } from '../contract/outcome.js';
import { printJson, tell } from './terminal.js';

/** Prints an outcome and gives the exit code. */
export function reportOutcome<Result>(
  outcome: Outcome<Result>,
  asJson: boolean | undefined,
  show: (result: Result) => void,
): number {
  if (asJson) printJson(outcome);
  else {
    for (const warning of outcome.warnings ?? []) tell(`warning: ${warning}`);
    if (outcome.ok) show(outcome.result);
    else tell(`${outcome.error.code}: ${outcome.error.message}`);
  }
  return outcome.ok ? 0 : 1;
}
