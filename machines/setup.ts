import { assign, cancel, fromCallback, fromPromise, raise, setup } from 'xstate';
import type { Cause } from '../src/contract/registry.js';
import { connectDeadline, restartDelay, settleDelay } from './backoff.js';
import {
  afterConnecting,
  afterListing,
  afterLoss,
  afterScheduling,
  type Context,
  FRESH_START,
  mayRenewAtOnce,
} from './context.js';
import type { ConnectionEvent, Listing, Ports } from './ports.js';

const deadlineOf = ({ ports, connectTimeouts }: Context) =>
  connectDeadline(ports.plan().connectTimeoutMs, connectTimeouts);

/** What the names in the statechart stand for. */
export const connectionSetup = setup({
  types: {} as { context: Context; events: ConnectionEvent; input: Ports },
  actors: {
    link: fromCallback<ConnectionEvent, Context>(({ input, sendBack }) => input.ports.open(sendBack, input.catalogue)),
    list: fromPromise(({ input }: { input: Context }) => input.ports.list(input.catalogue)),
    recall: fromPromise(({ input }: { input: Context }) => input.ports.recall()),
    authenticate: fromPromise<void, { ports: Ports; send(event: ConnectionEvent): void }>(({ input, signal }) =>
      input.ports.authenticate(signal, (message) => signal.aborted || input.send({ type: 'LOGIN_NEEDED', message })),
    ),
  },
  guards: {
    disabled: ({ context }) => context.ports.plan().disabled,
    unusable: ({ context }) => context.ports.plan().problem !== undefined,
    unwanted: ({ context }) => context.ports.plan().lazy && !context.wanted,
    expired: ({ context, event }) => event.type === 'LOST' && mayRenewAtOnce(context, event),
    refused: ({ context, event }) => event.type === 'LOST' && event.cause.kind === 'auth' && !context.justAuthenticated,
    final: ({ context }) => context.cause?.kind === 'config' || context.ports.plan().restart === 'never',
    mayHasten: ({ context }) => !context.hastened && context.ports.now() >= context.barredUntil,
    dirty: ({ context }) => context.dirty,
    stale: ({ context }) => context.listFailure !== undefined,
  },
  delays: {
    connectTimeout: ({ context }) => deadlineOf(context),
    backoff: ({ context }) => (context.retryAt ?? 0) - context.ports.now(),
    settle: ({ context }) => settleDelay(context.fruitlessListings, context.ports.now() - context.listedAt),
    listBackoff: ({ context }) => restartDelay(context.listFailures, context.ports.random()),
    grace: ({ context }) => context.ports.plan().graceMs,
  },
  actions: {
    note: assign((_, change: Partial<Context>) => change),
    startAfresh: assign((_, change: Partial<Context>) => ({ ...FRESH_START, ...change })),
    noteOpening: assign(({ context, event }) =>
      event.type === 'OPENED' ? { pid: event.pid, openedAt: context.ports.now() } : {},
    ),
    noteConnection: assign(({ context, event }) => (event.type === 'CONNECTED' ? afterConnecting(context, event) : {})),
    countConnection: assign(({ context }) => ({ connections: context.connections + 1 })),
    noteListing: assign(({ context }, listing: Partial<Listing>) => afterListing(context, listing)),
    noteLoss: assign(({ context, event }) => (event.type === 'LOST' ? afterLoss(context, event) : {})),
    noteTimeout: assign(({ context }) => ({
      cause: context.ports.explainTimeout(deadlineOf(context)),
      connectTimeouts: Math.min(context.connectTimeouts + 1, 30),
    })),
    noteProblem: assign(({ context }) => ({
      cause: { kind: 'config', message: context.ports.plan().problem ?? '' } satisfies Cause,
    })),
    noteRefusal: assign(({ context }, message: string) => ({
      cause: { kind: 'auth', message, httpStatus: context.cause?.httpStatus } satisfies Cause,
    })),
    scheduleRetry: assign(({ context }) => afterScheduling(context)),
    startGrace: raise({ type: 'GRACE_OVER' }, { delay: 'grace', id: 'grace' }),
    cancelGrace: cancel('grace'),
  },
});
