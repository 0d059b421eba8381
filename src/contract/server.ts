import type { ServerSpec } from '../config/spec.js';
import type { Catalogue } from './catalogue.js';
import type { ServerStatus } from './registry.js';

/** What a server's machine publishes to the registry. */
export interface Published {
  spec: ServerSpec;
  status: ServerStatus;
  /** Present for as long as its tools are listed. */
  catalogue: Catalogue | undefined;
  /** `open`: calls go through. `pending`: they wait. `down`: they fail, unless a demand changes that. */
  phase: 'open' | 'pending' | 'down';
  /** A change has been announced and not yet listed. */
  outdated: boolean;
  /** Its latest announcements were of no change. */
  criesWolf: boolean;
  attempted: boolean;
}
