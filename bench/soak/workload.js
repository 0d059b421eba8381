import { createRuntime } from 'mcp-signalbox';
import { textOf, until } from '../observe.js';
import { BareServer } from '../servers/bare.js';
import { bareStdio, startHttp } from '../servers/launch.js';

const TOOLS = 20;
const IN_FLIGHT = 32;
/** One call in this many goes over HTTP, where a call takes many times as long. */
const HTTP_EVERY = 5;
/** One call in this many is given up while it runs. */
const ABANDONED_EVERY = 499;
/** Many probes, which also keep the same sockets open at every reading. */
const SETTINGS = { healthIntervalMs: 1000 };

/**
 * Calls, refreshes and restarts on every kind of link. There are two servers of each kind. The steady one takes the
 * calls and refreshes and is never restarted, since a new link would drop whatever the old one had leaked.
 */
export class Workload {
  /** Counted from the runtime's events. */
  done = { calls: 0, refreshes: 0, restarts: 0 };
  // One signal for the whole run, as a host has for its shutdown.
  #signal = new AbortController().signal;
  #turn = 0;

  static async start() {
    const https = await Promise.all(
      [{}, { streams: true }, { era: 'modern' }].map((it) => startHttp({ ...it, tools: TOOLS })),
    );
    const [plain, streaming, modern] = https;
    const kinds = {
      stdio: (name) => bareStdio({ name, tools: TOOLS }),
      'stdio-2026': (name) => bareStdio({ name, tools: TOOLS, era: 'modern' }),
      'in-process': (name) => ({ type: 'sdk', instance: new BareServer({ name, tools: TOOLS }) }),
      http: (name) => plain.entry(name),
      'http-stream': (name) => streaming.entry(name),
      'http-2026': (name) => modern.entry(name),
      sse: (name) => plain.entry(name, 'sse'),
    };
    const entries = Object.entries(kinds).flatMap(([kind, entryOf]) =>
      [kind, `${kind}-restarted`].map((name) => [name, entryOf(name)]),
    );
    const workload = new Workload(Object.fromEntries(entries), Object.keys(kinds), https);
    await workload.runtime.settled();
    return workload;
  }

  constructor(mcpServers, steady, https) {
    Object.assign(this, { mcpServers, steady, https });
    this.remote = steady.filter((name) => mcpServers[name].url);
    this.local = steady.filter((name) => !mcpServers[name].url);
    this.runtime = createRuntime({ mcpServers, defaults: SETTINGS, permissions: { default: 'allow' } });
    this.runtime.registry$.subscribe(() => {});
    this.runtime.events$.subscribe(({ type, from, to }) => {
      if (type === 'call') this.done.calls++;
      else if (to === 'ready') this.done[from === 'refreshing' ? 'refreshes' : 'restarts']++;
    });
  }

  async run({ calls, refreshes, restarts }) {
    const each = (count, step) => this.steady.map((name) => repeat(count / this.steady.length, (at) => step(name, at)));
    await Promise.all([
      ...Array.from({ length: IN_FLIGHT }, () => repeat(calls / IN_FLIGHT, () => this.#call())),
      ...each(refreshes, (name) => this.#refresh(name)),
      ...each(restarts, (name, at) => this.#restart(`${name}-restarted`, at % 2 === 0)),
    ]);
  }

  /** A link's socket pool keeps the size of its busiest moment, so that is reached now and not by chance later. */
  async fillPools() {
    const slowCall = (name) => this.runtime.call(`mcp__${name}__echo`, { text: 'slow', delayMs: 500 }).then(textOf);
    await Promise.all(this.remote.flatMap((name) => Array.from({ length: IN_FLIGHT + 4 }, () => slowCall(name))));
  }

  async close() {
    await this.runtime.close();
    await Promise.all(this.https.map((http) => http.stop()));
  }

  async #call() {
    const turn = this.#turn++;
    const names = turn % HTTP_EVERY === 0 ? this.remote : this.local;
    const tool = `mcp__${names[turn % names.length]}__echo`;
    const text = `call ${turn}`;
    if (turn % ABANDONED_EVERY === 0) {
      await this.runtime.call(
        tool,
        { text, delayMs: 50 },
        turn % 2 ? { timeoutMs: 10 } : { signal: AbortSignal.timeout(10) },
      );
    } else if (textOf(await this.runtime.call(tool, { text }, { signal: this.#signal })) !== text) {
      throw new Error(`The reply to "${text}" is wrong.`);
    }
  }

  /** The new tool is called, so that its schema is compiled too. */
  async #refresh(name) {
    const added = `mcp__${name}__${name}_v${textOf(await this.runtime.call(`mcp__${name}__change`))}`;
    await until(this.runtime, ({ tools }) => tools.some((tool) => tool.name === added));
    textOf(await this.runtime.call(added, { query: 'anything', text: 'anything' }));
  }

  /** Every other one is a crash where there is something to crash. The `reconnect` between keeps the backoff short. */
  async #restart(name, crashes) {
    const { runtime } = this;
    const before = runtime.snapshot().servers[name];
    const { instance } = this.mcpServers[name];
    if (crashes && before.pid) process.kill(before.pid, 'SIGKILL');
    else if (crashes && instance) await instance.transport.close();
    else runtime.reconnect(name);
    await until(
      runtime,
      ({ servers }) => servers[name].state === 'ready' && servers[name].restarts > (before.restarts ?? 0),
    );
    textOf(await runtime.call(`mcp__${name}__echo`, { text: 'back' }));
  }
}

async function repeat(times, step) {
  for (let at = 0; at < times; at++) await step(at);
}
