import type { LostCalls } from '../../wire.js';
import { DELIVERY_WORDS } from '../calls/table.js';
import { counted, lengthOf, timeOf } from '../format.js';
import { Card, useFirst } from '../parts/card.js';
import { StateIcon } from '../parts/state.js';
import { hrefOf } from '../route.js';
import { mayHaveRun, type Outage, sumOf, type Trouble } from './outages.js';

/** What failed, why, and which calls it cost. */
export function Troubles({ troubles, now }: { troubles: Trouble[]; now: number }) {
  // Apart, so that what is down now cannot push out what the night cost.
  const lasts = ({ latest }: Trouble) => latest.to === undefined;
  return (
    <>
      <TroubleList title="Down now" troubles={troubles.filter(lasts)} now={now} />
      <TroubleList title="Earlier outages" troubles={troubles.filter((it) => !lasts(it))} now={now} />
    </>
  );
}

function TroubleList({ title, troubles, now }: { title: string; troubles: Trouble[]; now: number }) {
  const [shown, more] = useFirst(troubles, 3);
  if (troubles.length === 0) return null;
  return (
    <Card title={title}>
      {shown.map((trouble) => (
        <TroubleRow key={trouble.key} trouble={trouble} now={now} />
      ))}
      {more}
    </Card>
  );
}

function TroubleRow({ trouble: { latest, outages, lost }, now }: { trouble: Trouble; now: number }) {
  const { server, cause, from, to } = latest;
  const downMs = outages.reduce((sum, outage) => sum + (outage.to ?? now) - outage.from, 0);
  const past =
    outages.length > 1
      ? `Down ${outages.length} times, ${lengthOf(downMs)} in all`
      : `Was down for ${lengthOf(downMs)}`;
  const lastLine = tellingLine(cause.stderr);
  const [listed, more] = useFirst(outages.toReversed(), 5);
  return (
    <details class={to === undefined ? 'trouble' : 'trouble past'}>
      <summary>
        <span class="who">
          <StateIcon state={cause.state} />
          <strong>{server}</strong>
        </span>
        <span class="when">
          {to === undefined ? <strong class="tone failed">Down for {lengthOf(now - from)}</strong> : past}
          <small>
            {to === undefined ? 'since' : outages.length > 1 ? 'last at' : 'from'} {timeOf(from, now)}
            {to !== undefined && latest.isCutShort && ', until it was stopped'}
            {to === undefined && outages.length > 1 && `, and ${counted(outages.length - 1, 'time')} before`}
          </small>
        </span>
        <span class="why">
          <span>{cause.reason ?? 'It waits for a login.'}</span>
          {lastLine && !cause.reason?.includes(lastLine) && <small class="mono">{lastLine}</small>}
        </span>
        <span class="cost">
          {sumOf(lost) > 0 ? (
            <strong>{counted(sumOf(lost), 'call')} lost</strong>
          ) : (
            <span class="muted">No calls lost</span>
          )}
          {mayHaveRun(lost) > 0 && <small class="tone connecting">{mayHaveRun(lost)} may have run</small>}
        </span>
      </summary>
      <div class="stack">
        {cause.stderr && <pre>{cause.stderr}</pre>}
        {listed.map((outage) => (
          <OutageLines key={outage.from} outage={outage} now={now} />
        ))}
        {more}
        <a href={hrefOf({ view: 'server', name: server })}>Open {server}</a>
      </div>
    </details>
  );
}

function OutageLines({ outage, now }: { outage: Outage; now: number }) {
  const { from, to, first, cause, attempts, lost } = outage;
  const firstLine = tellingLine(first.stderr);
  const beganOtherwise = first.reason !== cause.reason || firstLine !== tellingLine(cause.stderr);
  const alike = new Map<string, LostCalls>();
  for (const calls of lost) {
    const key = JSON.stringify([calls.name, calls.caller, calls.code, calls.delivery]);
    const first = alike.get(key);
    alike.set(key, first ? { ...first, count: first.count + calls.count } : calls);
  }
  return (
    <div>
      <p>
        {timeOf(from, now)} to {to === undefined ? 'now' : timeOf(to, now)}
        {attempts > 1 && <span class="muted">, failing {attempts} times</span>}
      </p>
      {beganOtherwise && first.reason && (
        <p>
          First failure: {first.reason}
          {firstLine && <small class="mono">{firstLine}</small>}
        </p>
      )}
      <ul>
        {[...alike].map(([key, { at, name, caller, code, delivery, count }]) => (
          <li key={key}>
            {count} × {name ? <code>{name}</code> : 'other tools'}
            {caller && ` by ${caller}`}, from {timeOf(at, now)}: {code}, <strong>{DELIVERY_WORDS[delivery]}</strong>
          </li>
        ))}
      </ul>
    </div>
  );
}

/** A crash often ends in a stack trace or a version number, which says less than the error above it. */
function tellingLine(stderr = ''): string | undefined {
  const lines = stderr.split('\n');
  return lines.findLast((line) => /^(?!\s).*(error|exception|fatal|panic)/i.test(line)) ?? lines.at(-1);
}
