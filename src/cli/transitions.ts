import type { Observable, Subscription } from 'rxjs';
import type { RuntimeEvent, TransitionEvent } from '../contract/events.js';
import { printable } from '../text/printable.js';

/** One line per transition. */
export function printTransitions(events$: Observable<RuntimeEvent>, write: (line: string) => void): Subscription {
  return events$.subscribe((event) => event.type === 'transition' && write(formatTransition(event)));
}

export function formatTransition({ at, server, from, to, reason }: TransitionEvent): string {
  return printable(`${new Date(at).toISOString()} ${server}: ${from} -> ${to}${reason ? `  ${reason}` : ''}`);
}
