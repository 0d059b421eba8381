import { randomUUID } from 'node:crypto';
import type { Result } from '@modelcontextprotocol/client';
import type { ServerRequest } from '../../contract/internals.js';
import { isObject } from '../../text/json.js';
import type { Hub } from '../hub.js';
import type { Exchange } from '../protocol/exchange.js';
import { type Fields, invalidParams } from '../protocol/rpc.js';
import { Relay } from './relay.js';
import type { Round } from './round.js';
import type { RoundState } from './state-seal.js';

interface Question {
  request: ServerRequest;
  answer(result: Result): void;
}

/**
 * An older server asks in mid-call, but a 2026-era client can only be asked by ending its request.
 * So the call stays open here between the client's rounds. A call that asks nothing just passes through.
 */
export class ParkedCall {
  /** The client's request that is waiting on this replica, if one is. */
  round?: Round;
  readonly #hub: Hub;
  readonly #first: Exchange;
  readonly #questions = new Map<string, Question>();
  #asked = 0;
  #roundNumber = 0;
  #outcome?: Promise<Fields>;
  #waiter?: (step: Promise<Fields>) => void;
  #relay?: Relay;

  constructor(
    round: Round,
    private readonly seal: (parked: RoundState['parked']) => Promise<string>,
  ) {
    this.round = round;
    this.#hub = round.surface.hub;
    this.#first = round.exchange;
  }

  /** Resolves with the result of `work`, or with the questions that come before it. */
  run(work: () => Promise<Fields>): Promise<Fields> {
    const step = this.#nextStep();
    const outcome = work();
    const finish = () => {
      this.#outcome = outcome;
      this.#advance();
    };
    outcome.then(finish, finish);
    return step;
  }

  ask(request: ServerRequest, signal: AbortSignal): Promise<Result> {
    const key = `question_${++this.#asked}`;
    return new Promise((resolve, reject) => {
      signal.throwIfAborted();
      const withdraw = () => {
        this.#questions.delete(key);
        reject(signal.reason);
        this.#advance();
      };
      signal.addEventListener('abort', withdraw, { once: true });
      const answer = (result: Result) => {
        signal.removeEventListener('abort', withdraw);
        this.#questions.delete(key);
        resolve(result);
      };
      this.#questions.set(key, { request, answer });
      this.#advance();
    });
  }

  /** Takes a round's answers, once. `round` is missing when they came through another replica. */
  resume(roundNumber: number, responses: Fields, round?: Round): Promise<Fields> {
    if (!this.awaits(roundNumber)) throw invalidParams('These questions have been answered already.');
    this.round = round;
    round?.exchange.signal.addEventListener('abort', () => this.abort());
    for (const [key, question] of this.#questions) {
      const response = responses[key];
      if (isObject(response)) question.answer(response);
    }
    const step = this.#nextStep();
    this.#advance();
    return step;
  }

  awaits(roundNumber: number): boolean {
    return roundNumber === this.#roundNumber && !this.#waiter;
  }

  abort(): void {
    this.#first.abort();
  }

  #nextStep(): Promise<Fields> {
    return new Promise((resolve) => {
      this.#waiter = resolve;
    });
  }

  #advance(): void {
    const waiter = this.#waiter;
    const asks = this.#questions.size > 0;
    if (asks ? !waiter : !this.#outcome) return;
    this.#waiter = undefined;
    this.round = undefined;
    if (asks) waiter?.(this.#park());
    else if (this.#outcome) {
      waiter?.(this.#outcome);
      // With no round waiting, the outcome is left in the store for the one that comes late.
      void this.#release(waiter ? undefined : this.#outcome);
    }
  }

  async #park(): Promise<Fields> {
    const inputRequests = Object.fromEntries(Array.from(this.#questions, ([key, { request }]) => [key, request]));
    const round = ++this.#roundNumber;
    if (!this.#relay) {
      this.#relay = new Relay(this.#hub.internals.store, randomUUID(), this);
      this.#hub.parked.set(this.#relay.id, this);
      this.#hub.traffic.begin(this);
    }
    const { id, announced } = this.#relay;
    try {
      await announced;
      return { resultType: 'input_required', inputRequests, requestState: await this.seal({ id, round }) };
    } catch (error) {
      this.abort();
      throw error;
    }
  }

  async #release(uncollected?: Promise<Fields>): Promise<void> {
    if (!this.#relay) return;
    if (uncollected) this.#relay.publish(this.#roundNumber, uncollected);
    // The call stays listed until its outcome can be read from the store.
    await this.#relay.close();
    this.#hub.parked.delete(this.#relay.id);
    this.#hub.traffic.end(this);
  }
}
