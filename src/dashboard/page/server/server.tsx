import { useEffect, useState } from 'preact/hooks';
import type { ServerDetail, ServerView } from '../../wire.js';
import { act, get } from '../api.js';
import { CallTable } from '../calls/table.js';
import type { Live } from '../live.js';
import { troublesOf } from '../overview/outages.js';
import { useRange } from '../overview/range.js';
import { Timeline } from '../overview/timeline.js';
import { Troubles } from '../overview/troubles.js';
import { Problem, useAction } from '../parts/action.js';
import { Card } from '../parts/card.js';
import { StateBadge } from '../parts/state.js';
import { HeldTools, ToolChanges } from './changes.js';
import { Facts } from './facts.js';
import { Login } from './login.js';
import { Statechart } from './statechart.js';

const DETAIL_EVERY_MS = 2000;

export function Server({ live, name }: { live: Live; name: string }) {
  const server = live.servers.find((it) => it.name === name);
  return server ? <Known live={live} server={server} /> : <p class="card empty">There is no server named "{name}".</p>;
}

function Known({ live: { now, chart }, server }: { live: Live; server: ServerView }) {
  const { name, status } = server;
  const detail = useDetail(server);
  const [range, rangeChoice] = useRange([server], now);
  const [isLoggingIn, setLoggingIn] = useState(false);
  const { run, problem } = useAction();
  const troubles = troublesOf([server], now - range.ms);
  const needsLogin = status.state === 'authenticating' || status.cause?.kind === 'auth';
  const isStopped = status.state === 'stopped';
  const stderr = detail?.stderr ?? status.cause?.stderr;
  return (
    <>
      <div class="heading">
        <h1>
          {name} <StateBadge state={status.state} />
        </h1>
        <div class="row">
          {isStopped && <span class="muted">It is disabled in the config, or the gateway is shutting down.</span>}
          {(needsLogin || status.transport === 'http' || status.transport === 'sse') && (
            <button type="button" class={needsLogin ? 'primary' : undefined} onClick={() => setLoggingIn(true)}>
              Log in
            </button>
          )}
          {!isStopped && (
            <button type="button" onClick={() => run(() => act('reconnect', { server: name }))}>
              Reconnect
            </button>
          )}
        </div>
      </div>
      <Problem text={problem} />
      {isLoggingIn && <Login server={name} onEnd={() => setLoggingIn(false)} />}
      {detail && <HeldTools server={name} held={detail.held} />}
      <div class="columns">
        <Card title="Connection">
          <Facts server={server} now={now} />
        </Card>
        <Card title="Statechart">
          <Statechart edges={chart} current={status.state} />
        </Card>
      </div>
      <Card title="Timeline" aside={rangeChoice}>
        <Timeline servers={[server]} range={range} now={now} />
      </Card>
      <Troubles troubles={troubles} now={now} />
      {stderr && (
        <Card title="Stderr">
          <div class="tail">
            <pre>{stderr}</pre>
          </div>
        </Card>
      )}
      {detail && detail.changes.length > 0 && <ToolChanges changes={detail.changes} now={now} />}
      <Card title="Recent calls">
        <CallTable calls={detail?.calls ?? []} now={now} first={10} />
      </Card>
    </>
  );
}

/** Stderr makes no event, so this asks again and again. The stream tells of a gateway that is lost. */
function useDetail({ name, status }: ServerView): ServerDetail | undefined {
  const [detail, setDetail] = useState<ServerDetail>();
  useEffect(() => {
    const controller = new AbortController();
    let timer: ReturnType<typeof setTimeout>;
    async function load(): Promise<void> {
      const route = `dashboard/server?${new URLSearchParams({ name })}`;
      await get<ServerDetail>(route, controller.signal).then(setDetail, () => {});
      if (!controller.signal.aborted) timer = setTimeout(load, DETAIL_EVERY_MS);
    }
    void load();
    return () => {
      controller.abort();
      clearTimeout(timer);
    };
  }, [name, status]);
  return detail;
}
