import { type Context, initialContext } from './context.js';
import { connectionSetup } from './setup.js';

const note = (params: Partial<Context>) => ({ type: 'note', params }) as const;
const input = ({ context }: { context: Context }) => context;
const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

/** One server's connection. A state's tag is its public name; states below a tagged one are private. */
export const connectionMachine = connectionSetup.createMachine({
  id: 'connection',
  context: ({ input }) => initialContext(input),
  initial: 'planning',
  on: {
    RECONNECT: { target: '.planning', actions: { type: 'startAfresh', params: { wanted: true } } },
    RECONFIGURE: {
      target: '.planning',
      actions: { type: 'startAfresh', params: { wanted: false, attempted: false, connectTimeouts: 0 } },
    },
    STOP: '.stopped',
    DEMAND: { actions: note({ wanted: true }) },
    GRACE_OVER: { actions: note({ catalogue: undefined }) },
  },
  states: {
    planning: {
      always: [
        { guard: 'disabled', target: 'stopped' },
        { guard: 'unusable', target: 'failed', actions: 'noteProblem' },
        { guard: 'unwanted', target: 'idle' },
        { target: 'live' },
      ],
    },

    idle: {
      tags: 'idle',
      entry: ['cancelGrace', note({ wanted: false })],
      exit: 'startGrace',
      on: { DEMAND: { target: 'live', actions: note({ wanted: true }) } },
      initial: 'recalling',
      states: {
        recalling: {
          invoke: {
            src: 'recall',
            input,
            onDone: [
              {
                guard: ({ event }) => event.output !== undefined,
                target: 'asleep',
                actions: { type: 'note', params: ({ event }) => ({ catalogue: event.output, attempted: true }) },
              },
              { target: '#connection.live' },
            ],
            onError: '#connection.live',
          },
        },
        asleep: { entry: note({ connections: 0, connectedAt: undefined, failures: 0 }) },
      },
    },

    live: {
      invoke: { src: 'link', input },
      exit: note({ pid: undefined, silent: false, dirty: false, listFailure: undefined }),
      on: {
        LOST: [
          { guard: 'refused', target: 'authenticating', actions: 'noteLoss' },
          { target: 'failed', actions: 'noteLoss' },
        ],
        LIST_CHANGED: { actions: note({ dirty: true }) },
      },
      initial: 'connecting',
      states: {
        connecting: {
          tags: 'connecting',
          entry: note({ connectedAt: undefined }),
          on: {
            CONNECTED: [
              { guard: 'unwanted', target: '#connection.idle.asleep', actions: 'noteConnection' },
              { target: 'connected', actions: 'noteConnection' },
            ],
          },
          initial: 'queued',
          states: {
            queued: { on: { OPENED: { target: 'opening', actions: 'noteOpening' } } },
            opening: { after: { connectTimeout: { target: '#connection.failed', actions: 'noteTimeout' } } },
          },
        },

        connected: {
          entry: ['cancelGrace', 'countConnection'],
          exit: 'startGrace',
          on: {
            LOST: { guard: 'expired', target: '#connection.live', reenter: true, actions: 'noteLoss' },
            SILENT: { actions: note({ silent: true }) },
            HEARD: { actions: note({ silent: false }) },
            UNUSED: '#connection.idle.asleep',
          },
          initial: 'ready',
          states: {
            ready: {
              tags: 'ready',
              on: { LIST_NOW: 'refreshing' },
              initial: 'current',
              states: {
                current: {
                  always: [
                    { guard: 'stale', target: 'stale' },
                    { guard: 'dirty', target: 'settling' },
                  ],
                },
                settling: { after: { settle: '#connection.live.connected.refreshing' } },
                stale: {
                  after: { listBackoff: '#connection.live.connected.refreshing' },
                  on: { LIST_CHANGED: 'settling' },
                },
              },
            },
            refreshing: {
              tags: 'refreshing',
              entry: note({ dirty: false }),
              invoke: {
                src: 'list',
                input,
                onDone: { target: 'ready', actions: { type: 'noteListing', params: ({ event }) => event.output } },
                onError: {
                  target: 'ready',
                  actions: { type: 'noteListing', params: ({ event }) => ({ failure: messageOf(event.error) }) },
                },
              },
            },
          },
        },
      },
    },

    authenticating: {
      tags: 'authenticating',
      invoke: {
        src: 'authenticate',
        input: ({ context, self }) => ({ ports: context.ports, send: self.send }),
        onDone: { target: 'live', actions: note({ justAuthenticated: true }) },
        onError: { target: 'failed', actions: { type: 'noteRefusal', params: ({ event }) => messageOf(event.error) } },
      },
      on: {
        LOGIN_NEEDED: { target: '.waiting', actions: { type: 'noteRefusal', params: ({ event }) => event.message } },
      },
      initial: 'trying',
      states: {
        trying: {
          after: {
            connectTimeout: {
              target: '#connection.failed',
              actions: { type: 'noteRefusal', params: 'Getting a token took too long.' },
            },
          },
        },
        waiting: { entry: note({ attempted: true }) },
      },
    },

    failed: {
      tags: 'failed',
      entry: note({ attempted: true, justAuthenticated: false }),
      exit: note({ retryAt: undefined }),
      initial: 'judging',
      states: {
        judging: { always: [{ guard: 'final', target: 'halted' }, { target: 'backingOff' }] },
        backingOff: {
          entry: 'scheduleRetry',
          after: { backoff: { target: '#connection.live', actions: note({ hastened: false }) } },
          on: {
            DEMAND: { guard: 'mayHasten', target: '#connection.live', actions: note({ hastened: true, wanted: true }) },
          },
        },
        halted: { entry: ['cancelGrace', note({ catalogue: undefined })] },
      },
    },

    stopped: {
      tags: 'stopped',
      entry: ['cancelGrace', note({ catalogue: undefined, cause: undefined, attempted: true })],
    },
  },
});
