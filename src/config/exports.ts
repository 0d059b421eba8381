export type { RuntimeConfig } from './schema.js';
