import type { LoggingMessageNotificationParams } from '@modelcontextprotocol/client';
import type { Loss } from '../../machines/ports.js';
import type { Challenge, Credentials } from '../auth/port.js';
import type { ServerSpec } from '../config/spec.js';
import type { Answerer } from './input/answerer.js';

/** What worked last time, to be tried first. */
export interface Memory {
  era?: 'legacy' | 'modern';
  sse?: boolean;
}

/** What a link needs of its server's supervisor. */
export interface LinkHost {
  readonly spec: ServerSpec;
  readonly memory: Memory;
  readonly answerer: Answerer;
  credentials(): Promise<Credentials>;
  redact(text: string): string;
  onLost(loss: Loss): void;
  onChallenge(challenge: Challenge): void;
  onListChanged(): void;
  onResourceUpdated(uri: string): void;
  onLog(message: LoggingMessageNotificationParams): void;
  onStray(): void;
}
