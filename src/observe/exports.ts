import type { View } from '../contract/runtime.js';

export interface Metrics {
  /** The `Content-Type` to serve `text()` under. */
  readonly contentType: string;
  /** Every metric, in Prometheus's text format. */
  text(): Promise<string>;
  /** Stops counting. Closing the runtime does this too. */
  close(): void;
}

/** Counts what a runtime does from now on. */
export async function createMetrics(runtime: View): Promise<Metrics> {
  return (await import('./metrics.js')).openMetrics(runtime);
}
