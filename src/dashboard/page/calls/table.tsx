import type { Delivery } from '../../../contract/outcome.js';
import type { CallView } from '../../wire.js';
import { latencyOf, timeOf } from '../format.js';
import { useFirst } from '../parts/card.js';
import { StateBadge } from '../parts/state.js';

export const DELIVERY_WORDS: Record<Delivery, string> = {
  'not-sent': 'not sent',
  unknown: 'may have run',
  answered: 'answered',
};

export function CallTable({ calls, now, first }: { calls: CallView[]; now: number; first: number }) {
  const [shown, more] = useFirst(calls, first);
  if (calls.length === 0) return <p class="empty">No calls to show.</p>;
  return (
    <>
      <table class="calls">
        <thead>
          <tr>
            <th>Ended</th>
            <th>Call</th>
            <th>Caller</th>
            <th>Outcome</th>
            <th>Delivery</th>
            <th class="figure">Duration</th>
          </tr>
        </thead>
        <tbody>
          {shown.map(({ id, at, name, caller, error, durationMs }) => (
            <tr key={id}>
              <td class="muted">{timeOf(at, now)}</td>
              <td class="call">
                <code>{name}</code>
                {error && <small>{error.message}</small>}
              </td>
              <td>{caller ?? '–'}</td>
              <td>
                <StateBadge state={error ? 'failed' : 'ready'} label={error?.code ?? 'ok'} />
              </td>
              <td class={error?.delivery === 'unknown' ? 'tone connecting strong' : undefined}>
                {DELIVERY_WORDS[error?.delivery ?? 'answered']}
              </td>
              <td class="figure">{latencyOf(durationMs)}</td>
            </tr>
          ))}
        </tbody>
      </table>
      {more}
    </>
  );
}
