/** The authorization server could not be asked, or failed. It says nothing about the login. */
export class PassingFailure extends Error {
  constructor(
    message: string,
    readonly retryAfterMs?: number,
  ) {
    super(message);
  }
}

/** Asking again in the same way will not help. `code` is the OAuth error, if the token endpoint gave one. */
export class Refusal extends Error {
  constructor(
    message: string,
    readonly code?: string,
  ) {
    super(message);
  }
}
