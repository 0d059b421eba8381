const MEETS = {
  'at least': (value, bound) => value >= bound,
  'at most': (value, bound) => value <= bound,
};
/** Fewer say too little about the noise. */
const MIN_ROUNDS = 7;

export const atLeast = (bound) => ({ kind: 'at least', bound });
export const atMost = (bound) => ({ kind: 'at most', bound });

/**
 * Prints a figure beside its target. A miss makes the run exit 1, unless the figure is only for information, or is a
 * median of `rounds` of which enough meet the target that the next run may well meet it.
 */
export function report(label, value, { target, rounds = [], unit = 'x', places, detail = '', isGate = true } = {}) {
  const decimals = places ?? (unit === 'x' ? 2 : 0);
  const show = (number) => `${decimals > 0 ? number.toFixed(decimals) : whole(number)}${unit}`;
  const goal = target ? `${isGate ? '' : 'aim: '}${target.kind} ${show(target.bound)}` : '';
  const verdict = target ? verdictOf(value, rounds, target) : '';
  if (verdict === 'MISS' && isGate) process.exitCode = 1;
  console.log(
    `  ${label.padEnd(52)}${show(value).padStart(10)}  ${goal.padEnd(21)}${verdict.padEnd(7)}${detail}`.trimEnd(),
  );
}

function verdictOf(value, rounds, { kind, bound }) {
  const meets = (figure) => MEETS[kind](figure, bound);
  if (meets(value)) return 'ok';
  const isWithinNoise = rounds.length >= MIN_ROUNDS && rounds.filter(meets).length > rounds.length / 4;
  return isWithinNoise ? 'close' : 'MISS';
}

/** Reports the median of the rounds' ratios. Each round is a pair, measured back to back, of a figure and its baseline. */
export function reportRatio(label, pairs, unit, { note, ...options } = {}) {
  const [figure, baseline] = [0, 1].map((side) => median(pairs.map((pair) => pair[side])));
  const show = (number) => (number < 100 ? number.toFixed(1) : whole(number));
  const detail = `${show(figure)} against ${show(baseline)} ${unit}${note ? `; ${note}` : ''}`;
  const rounds = pairs.map(([a, b]) => a / b);
  report(label, median(rounds), { detail, rounds, ...options });
}

/** Gives the pairs. The two take turns to go first, so that neither always inherits the other's garbage or caches. */
export async function interleave(rounds, measure, measureBaseline) {
  const pairs = [];
  for (let round = 0; round < rounds; round++) {
    if (round % 2 === 0) pairs.push([await measure(), await measureBaseline()]);
    else pairs.push([await measureBaseline(), await measure()].reverse());
  }
  return pairs;
}

/** The same pairs, with one member of each measurement. */
export const pick = (pairs, key) => pairs.map((pair) => pair.map((measurement) => measurement[key]));

export function median(values) {
  const sorted = values.toSorted((a, b) => a - b);
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

export const whole = (number) => Math.round(number).toLocaleString('en-US');
