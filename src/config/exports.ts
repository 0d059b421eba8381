import type { RuntimeConfig } from './schema.js';

export { ConfigError } from './errors.js';
export type { RuntimeConfig } from './schema.js';

export interface LoadOptions {
  file?: string;
  cwd?: string;
  home?: string;
  env?: Record<string, string | undefined>;
  managedDir?: string;
  stateDir?: string;
}

export interface ServerOrigin {
  name: string;
  transport: string;
  disabled: boolean;
  scope: string;
  source: string;
  problem?: string;
}

export interface LoadResult {
  config: RuntimeConfig;
  servers: ServerOrigin[];
  warnings: string[];
}

export async function loadConfig(options: LoadOptions = {}): Promise<LoadResult> {
  return (await import('./load.js')).load(options);
}
