import type { ClientCapabilities, ElicitResult, Result } from '@modelcontextprotocol/client';
import type { ServerSpec } from '../../config/spec.js';
import type { Peer, ServerRequest } from '../../contract/internals.js';
import type { RuntimeOptions } from '../../contract/options.js';
import { isObject } from '../../text/json.js';
import type { Errand } from '../errand.js';
import { METHOD_NOT_FOUND } from '../reply.js';

const ELICIT = 'elicitation/create';
const SAMPLE = 'sampling/createMessage';
const ROOTS = 'roots/list';
const MAX_OPEN_QUESTIONS = 256;

export interface Handlers extends Pick<RuntimeOptions, 'elicit' | 'sample'> {
  /** Gateway clients will be there to ask. */
  expectsPeers: boolean;
}

/** Answers what one server asks of its client: elicitation, sampling and roots. */
export class Answerer {
  private open = 0;

  constructor(
    private readonly spec: () => ServerSpec,
    private readonly handlers: Handlers,
  ) {}

  /** Only what can be answered. An older-era session is shared by all callers, so it counts on peers too. */
  capabilities(era: 'legacy' | 'modern'): ClientCapabilities {
    const { elicit, sample, expectsPeers } = this.handlers;
    const viaPeers = expectsPeers && era === 'legacy';
    return {
      ...((elicit || viaPeers) && { elicitation: { form: {}, url: {} } }),
      ...((sample || viaPeers) && { sampling: {} }),
      ...(this.spec().roots && { roots: {} }),
    };
  }

  capabilitiesFor(peer: Peer): ClientCapabilities {
    return { ...peer.capabilities, ...(this.spec().roots && { roots: {} }) };
  }

  /** `errands` are the calls that may have caused the request. Their clocks stop while it is open. */
  async answer(
    request: ServerRequest,
    errands: Errand[],
    signal: AbortSignal,
    era: 'legacy' | 'modern',
  ): Promise<Result> {
    const { roots, settings } = this.spec();
    if (request.method === ROOTS && roots) return { roots };
    // A shared session must never learn one client's roots.
    const isAskable =
      request.method === ELICIT || request.method === SAMPLE || (request.method === ROOTS && era === 'modern');
    if (!isAskable) throw refusal(`This client does not offer ${request.method}.`);
    if (this.open >= MAX_OPEN_QUESTIONS) return declined(request, 'Too many requests are open.');

    this.open++;
    const resumes = errands.map((errand) => errand.pause());
    for (const errand of errands) errand.begun = true;
    const turn = new AbortController();
    const stop = () => turn.abort();
    const timer = setTimeout(stop, settings.approvalTimeoutMs);
    const signals = errands.length === 1 ? [signal, (errands[0] as Errand).signal] : [signal];
    for (const each of signals) each.addEventListener('abort', stop);
    try {
      const gaveUp = new Promise<undefined>((resolve) =>
        turn.signal.addEventListener('abort', () => resolve(undefined)),
      );
      return (
        (await Promise.race([this.ask(request, errands, turn.signal), gaveUp])) ?? declined(request, 'Nobody answered.')
      );
    } finally {
      this.open--;
      clearTimeout(timer);
      for (const each of signals) each.removeEventListener('abort', stop);
      for (const resume of resumes) resume();
    }
  }

  private async ask(request: ServerRequest, errands: Errand[], signal: AbortSignal): Promise<Result> {
    const [first] = errands;
    if (errands.some((errand) => errand.peer?.identity !== first?.peer?.identity)) {
      return declined(request, 'It cannot be told which caller this is for.');
    }
    if (first?.peer) return first.peer.answer(request, signal);

    const caller = errands.every((errand) => errand.caller === first?.caller) ? first?.caller : undefined;
    const asked = { server: this.spec().name, params: request.params as never, caller, signal };
    const { elicit, sample } = this.handlers;
    if (request.method === ELICIT && elicit) return withDefaults(await elicit(asked), request);
    if (request.method === SAMPLE && sample) return sample(asked);
    return declined(request, `Nobody is there to answer ${request.method}.`);
  }
}

function declined({ method }: ServerRequest, reason: string): Result {
  if (method === ELICIT) return { action: 'decline' };
  throw refusal(reason);
}

function refusal(message: string): Error {
  return Object.assign(new Error(message), { code: METHOD_NOT_FOUND });
}

/** A field that the form left out takes its default. */
function withDefaults(answer: ElicitResult, { params }: ServerRequest): Result {
  const fields = isObject(params?.requestedSchema) ? params.requestedSchema.properties : undefined;
  if (answer.action !== 'accept' || !isObject(fields)) return answer;
  const defaults = Object.entries(fields).flatMap(([name, field]) =>
    isObject(field) && field.default !== undefined ? [[name, field.default]] : [],
  );
  return { ...answer, content: { ...Object.fromEntries(defaults), ...answer.content } };
}
