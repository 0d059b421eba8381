import { DRAINING, SHUTTING_DOWN } from '../contract/face.js';
import { ChurnSet } from '../process/churn.js';
import type { Call } from './call.js';

/** The calls under way, so that closing or a caller's signal can reach them. */
export class RunningCalls {
  isClosing = false;
  readonly #calls = new ChurnSet<Call>();
  // Callers share one signal among many calls, and a listener for each would trip Node's leak warning.
  readonly #bySignal = new Map<AbortSignal, { calls: Set<Call>; abort(): void }>();
  #onEmpty?: () => void;

  add(call: Call): void {
    this.#calls.add(call);
    const { signal } = call.options;
    if (this.isClosing) call.interrupt('closed');
    else if (signal?.aborted) abort(call, signal.reason);
    else if (signal) this.#groupOf(signal).add(call);
    call.face.cancellation?.onAbort((reason) => abort(call, reason));
  }

  remove(call: Call): void {
    this.#calls.delete(call);
    const { signal } = call.options;
    const group = signal && this.#bySignal.get(signal);
    if (group?.calls.delete(call) && group.calls.size === 0) {
      signal?.removeEventListener('abort', group.abort);
      this.#bySignal.delete(signal as AbortSignal);
    }
    if (this.#calls.size === 0) this.#onEmpty?.();
  }

  /** Refuses new calls, and resolves when the others have ended by themselves or by `interruptAll`. */
  drain(): Promise<void> {
    this.isClosing = true;
    return new Promise((resolve) => {
      this.#onEmpty = resolve;
      if (this.#calls.size === 0) this.#onEmpty();
    });
  }

  /** In order of arrival. */
  all(): Call[] {
    return this.#calls.values();
  }

  interruptAll(): void {
    for (const call of this.all()) call.interrupt('closed');
  }

  #groupOf(signal: AbortSignal): Set<Call> {
    const known = this.#bySignal.get(signal);
    if (known) return known.calls;
    const calls = new Set<Call>();
    const abortAll = () => {
      for (const call of calls) abort(call, signal.reason);
    };
    signal.addEventListener('abort', abortAll);
    this.#bySignal.set(signal, { calls, abort: abortAll });
    return calls;
  }
}

function abort(call: Call, reason: unknown): void {
  if (reason === DRAINING && call.delivery !== 'not-sent') return;
  call.interrupt(reason === DRAINING || reason === SHUTTING_DOWN ? 'closed' : 'cancelled');
}
