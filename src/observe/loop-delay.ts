import { monitorEventLoopDelay } from 'node:perf_hooks';

const RESOLUTION_MS = 50;
const WINDOW_MS = 60_000;

/** How late the event loop has run in this minute and the last, in seconds. Reading resets nothing. */
export function watchLoopDelay() {
  const histogram = monitorEventLoopDelay({ resolution: RESOLUTION_MS });
  // The histogram holds the whole time between two samples.
  const lateness = (nanoseconds: number) => Math.max(0, nanoseconds / 1e9 - RESOLUTION_MS / 1000);
  const current = () => ({ p99: lateness(histogram.percentile(99)), max: lateness(histogram.max) });
  let last = { p99: 0, max: 0 };
  const timer = setInterval(() => {
    last = current();
    histogram.reset();
  }, WINDOW_MS).unref();
  histogram.enable();
  return {
    read: (figure: 'p99' | 'max') => Math.max(last[figure], current()[figure]),
    stop() {
      clearInterval(timer);
      histogram.disable();
    },
  };
}
