import { useState } from 'preact/hooks';
import type { ServerView } from '../../wire.js';
import { Choice } from '../parts/card.js';

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;

const RANGES = [
  { ms: 5 * MINUTE, label: '5 min', words: '5 minutes', stepMs: MINUTE },
  { ms: HOUR, label: '1 h', words: 'hour', stepMs: 10 * MINUTE },
  { ms: 12 * HOUR, label: '12 h', words: '12 hours', stepMs: 2 * HOUR },
  { ms: 24 * HOUR, label: '24 h', words: '24 hours', stepMs: 4 * HOUR },
  { ms: 168 * HOUR, label: '7 d', words: '7 days', stepMs: 24 * HOUR },
] as const;

export type Range = (typeof RANGES)[number];

/** It holds from view to view. */
let chosen: Range | undefined;

/** Until a person chooses, the shortest range that shows all that is known, up to a day. */
export function useRange(servers: ServerView[], now: number) {
  const [, redraw] = useState(chosen);
  const knownMs = now - Math.min(...servers.map(({ spans }) => spans[0]?.from ?? now));
  const range = chosen ?? RANGES.slice(0, 3).find(({ ms }) => ms >= knownMs) ?? RANGES[3];
  const choose = (next: Range) => {
    chosen = next;
    redraw(next);
  };
  const options = RANGES.map((it) => [it, it.label] as const);
  return [
    range,
    <Choice<Range> key="range" label="Time range" options={options} value={range} onChoose={choose} />,
  ] as const;
}
