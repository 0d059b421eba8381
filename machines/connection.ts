import { type Context, initialContext, NO_LINK } from './context.js';
import { connectionSetup } from './setup.js';

const note = (params: Partial<Context>) => ({ type: 'note', params }) as const;
const input = ({ context }: { context: Context }) => context;
const countAnswers = { INTERNAL_ERROR: { actions: 'noteAnswer' }, OTHER_ANSWER: { actions: 'noteAnswer' } } as const;
const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

/** One server's connection. A state's tag is its public name; states below a tagged one are private. */
export const connectionMachine = connectionSetup.createMachine({
  id: 'connection',
  context: ({ input }) => initialContext(input.ports, input.inherited),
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
    STRAY_OUTPUT: { guard: 'strayOutputRead', actions: [note({ isStrayOutputUnread: true }), 'readStrayOutputSoon'] },
    READ_STRAY_OUTPUT: { actions: 'readStrayOutput' },
  },
  states: {
    planning: {
      always: [
        { guard: 'disabled', target: 'stopped' },
        { guard: 'unusable', target: 'failed', actions: 'noteProblem' },
        { guard: 'predecessorBroke', target: 'failed' },
        { guard: 'awaitsCaller', target: 'idle.asleep' },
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
                actions: { type: 'note', params: ({ event }) => ({ catalogue: event.output }) },
              },
              { target: '#connection.live' },
            ],
            onError: '#connection.live',
          },
        },
        asleep: {
          entry: { type: 'startAfresh', params: { attempted: true, wasConnected: false, connectedAt: undefined } },
        },
      },
    },

    live: {
      invoke: { src: 'link', input },
      exit: note(NO_LINK),
      on: {
        LOST: [
          { guard: 'refused', target: 'authenticating', actions: 'noteLoss' },
          { target: 'failed', actions: 'noteLoss' },
        ],
        LIST_CHANGED: { actions: 'noteOutdated' },
      },
      initial: 'connecting',
      states: {
        connecting: {
          tags: 'connecting',
          entry: note({ connectedAt: undefined }),
          on: {
            RECALLED: {
              guard: 'unlisted',
              actions: [{ type: 'note', params: ({ event }) => ({ catalogue: event.catalogue }) }, 'startGrace'],
            },
            CONNECTED: [
              { guard: 'onlyListed', target: '#connection.idle.asleep', actions: 'noteConnection' },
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
          type: 'parallel',
          entry: ['cancelGrace', 'countConnection', 'readStrayOutput'],
          exit: 'startGrace',
          on: {
            LOST: { guard: 'expired', target: '#connection.live', reenter: true, actions: 'noteLoss' },
            TOOL_MISSING: { guard: 'toolsMayHaveChanged', actions: 'noteOutdated' },
          },
          states: {
            lists: {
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
                        { guard: 'outdated', target: 'settling' },
                        { guard: 'expires', target: 'expiring' },
                      ],
                    },
                    expiring: { always: { guard: 'outdated', target: 'settling' }, after: { ttl: '#refreshing' } },
                    settling: { after: { settle: '#refreshing' } },
                    stale: {
                      after: { listBackoff: '#refreshing' },
                      on: { LIST_CHANGED: { target: 'settling', actions: 'noteOutdated' } },
                    },
                  },
                },
                refreshing: {
                  id: 'refreshing',
                  tags: 'refreshing',
                  entry: 'beginListing',
                  invoke: {
                    src: 'list',
                    input,
                    onDone: { target: 'ready', actions: { type: 'noteListing', params: ({ event }) => event.output } },
                    onError: {
                      target: 'ready',
                      actions: {
                        type: 'noteListing',
                        params: ({ context, event }) => ({
                          failure: { kinds: context.reading.kinds, message: messageOf(event.error) },
                        }),
                      },
                    },
                  },
                },
              },
            },

            health: {
              initial: 'well',
              states: {
                well: {
                  entry: note({ needsAnswer: false, probeFailure: undefined }),
                  after: {
                    healthInterval: [
                      { guard: 'quiet', target: 'doubted' },
                      { target: 'well', reenter: true },
                    ],
                  },
                  on: {
                    UNANSWERED: { target: 'doubted', actions: note({ needsAnswer: true }) },
                    SETTINGS_CHANGED: { target: 'well', reenter: true },
                  },
                },
                doubted: {
                  invoke: { src: 'listen', input },
                  on: { HEARD: 'well' },
                  initial: 'pinging',
                  states: {
                    pinging: {
                      invoke: {
                        src: 'ping',
                        input,
                        onDone: {
                          target: 'silent',
                          actions: { type: 'note', params: ({ event }) => ({ probeFailure: event.output }) },
                        },
                      },
                      after: { healthTimeout: 'silent' },
                    },
                    silent: {
                      initial: 'askingForTools',
                      states: {
                        // Some servers ignore pings.
                        askingForTools: {
                          invoke: {
                            src: 'askForTools',
                            input,
                            onDone: {
                              target: 'waitingForCalls',
                              actions: { type: 'note', params: ({ event }) => ({ probeFailure: event.output }) },
                            },
                          },
                          after: { healthTimeout: 'waitingForCalls' },
                        },
                        // A server that does one thing at a time is silent during a long call.
                        waitingForCalls: { invoke: { src: 'drain', input, onDone: { actions: 'dropLink' } } },
                      },
                    },
                  },
                },
              },
            },

            answers: {
              initial: 'useful',
              states: {
                useful: { always: { guard: 'failing', target: 'failing' }, on: countAnswers },
                failing: {
                  always: [
                    { guard: 'mended', target: 'useful' },
                    { guard: 'needsRestart', target: 'restarting' },
                  ],
                  on: countAnswers,
                },
                // A step of its own, so that `failing` is published first. Running calls keep their link.
                restarting: { entry: 'noteUselessness', after: { 0: '#connection.failed' } },
              },
            },

            check: {
              initial: 'off',
              states: {
                off: { always: { guard: 'hasHealthCheck', target: 'waiting' } },
                waiting: {
                  // A restart takes a step of its own, and a check can fall due before that.
                  after: {
                    checkInterval: [
                      { guard: 'needsRestart', target: 'off' },
                      { guard: 'hasHealthCheck', target: 'calling' },
                      { target: 'off' },
                    ],
                  },
                },
                calling: {
                  invoke: {
                    src: 'check',
                    input,
                    onDone: { target: 'off', actions: { type: 'noteCheck', params: ({ event }) => event.output } },
                  },
                },
              },
            },

            use: {
              initial: 'kept',
              states: {
                kept: { always: { guard: 'stopsWhenUnused', target: 'new' } },
                new: { after: { idle: 'watched' } },
                watched: {
                  after: {
                    restOfIdle: [
                      { guard: 'unused', target: '#connection.idle.asleep' },
                      { target: 'watched', reenter: true },
                    ],
                  },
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
        LOGIN_NEEDED: [
          { guard: 'onlyCallersLogIn', target: 'idle.asleep' },
          { target: '.waiting', actions: { type: 'noteRefusal', params: ({ event }) => event.message } },
        ],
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
      initial: 'deciding',
      states: {
        deciding: {
          always: [
            { guard: 'lacksCallersVariables', target: '#connection.idle.asleep' },
            { guard: 'final', target: 'halted' },
            { target: 'backingOff' },
          ],
        },
        backingOff: {
          entry: 'scheduleRetry',
          after: {
            backoff: [
              { guard: 'abandoned', target: '#connection.idle.asleep' },
              { target: '#connection.live', actions: note({ retriedEarly: false }) },
            ],
          },
          on: {
            DEMAND: {
              guard: 'mayRetryEarly',
              target: '#connection.live',
              actions: note({ retriedEarly: true, wanted: true }),
            },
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
