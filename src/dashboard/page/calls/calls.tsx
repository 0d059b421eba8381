import { useState } from 'preact/hooks';
import type { ServerView } from '../../wire.js';
import { counted, latencyOf } from '../format.js';
import type { Live } from '../live.js';
import { Card, Choice, useFirst } from '../parts/card.js';
import { hrefOf } from '../route.js';
import { CallTable } from './table.js';

const LISTS = [
  ['calls', 'All'],
  ['failures', 'Failed'],
] as const;

export function Calls({ live, list }: { live: Live; list: 'calls' | 'failures' }) {
  const [paused, setPaused] = useState<Live>();
  const used = live.servers.filter(({ traffic }) => traffic.calls > 0);
  const total = (key: 'calls' | 'failed') => used.reduce((sum, { traffic }) => sum + traffic[key], 0);
  const controls = (
    <div class="row">
      <button type="button" onClick={() => setPaused(paused ? undefined : live)}>
        {paused ? 'Resume' : 'Pause'}
      </button>
      <Choice
        label="Which calls"
        options={LISTS}
        value={list}
        onChoose={(list) => location.replace(hrefOf({ view: 'calls', list }))}
      />
    </div>
  );
  return (
    <>
      <div>
        <h1>Calls</h1>
        <p class="muted">
          {counted(total('calls'), 'call')} to servers since the gateway started, {total('failed').toLocaleString()}{' '}
          failed.
        </p>
      </div>
      {used.length > 0 && <Latencies servers={used} />}
      <Card title="Recent calls" aside={controls}>
        <CallTable calls={(paused ?? live)[list]} now={live.now} first={50} />
      </Card>
    </>
  );
}

function Latencies({ servers }: { servers: ServerView[] }) {
  const slowestFirst = servers.toSorted((a, b) => (b.traffic.p95Ms ?? 0) - (a.traffic.p95Ms ?? 0));
  const [shown, more] = useFirst(slowestFirst, 6);
  const width = (ms = 0) => `${(ms / (slowestFirst[0]?.traffic.p95Ms || 1)) * 100}%`;
  return (
    <Card title="Latency" aside={<small>Of each server's last 256 answers, with any wait for approval</small>}>
      <table class="latency">
        <thead>
          <tr>
            <th>Server</th>
            <th class="figure">Calls</th>
            <th class="figure">Failed</th>
            <th class="figure">Median</th>
            <th class="figure">p95</th>
            <td class="bars" />
          </tr>
        </thead>
        <tbody>
          {shown.map(({ name, traffic: { calls, failed, medianMs, p95Ms } }) => (
            <tr key={name}>
              <td>
                <a href={hrefOf({ view: 'server', name })}>{name}</a>
              </td>
              <td class="figure">{calls.toLocaleString()}</td>
              <td class="figure">{failed.toLocaleString()}</td>
              <td class="figure">{latencyOf(medianMs)}</td>
              <td class="figure">{latencyOf(p95Ms)}</td>
              <td class="bars">
                <div>
                  <i style={{ width: width(p95Ms) }} />
                  <i style={{ width: width(medianMs) }} />
                </div>
              </td>
            </tr>
          ))}
        </tbody>
      </table>
      {more}
    </Card>
  );
}
