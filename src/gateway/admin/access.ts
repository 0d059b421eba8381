import type { IncomingMessage } from 'node:http';
import { ADMIN_TOKEN, bearerOf, digestOf, type Tokens, unauthorized } from '../http/tokens.js';

/** Decides who may use the admin routes. No client's token ever does, and `--no-auth` changes nothing here. */
export class AdminAccess {
  readonly #digest: string;

  constructor({ admin }: Tokens) {
    this.#digest = digestOf(admin.value);
  }

  check(request: IncomingMessage): void {
    if (digestOf(bearerOf(request) ?? '') !== this.#digest) throw unauthorized(request, ADMIN_TOKEN);
  }
}
