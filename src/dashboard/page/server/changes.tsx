import { diffLines } from 'diff';
import { useMemo } from 'preact/hooks';
import type { ServerDetail } from '../../wire.js';
import { act } from '../api.js';
import { timeOf, withNothingHidden } from '../format.js';
import { Problem, useAction } from '../parts/action.js';
import { Card, useFirst } from '../parts/card.js';

const DIFF_TIMEOUT_MS = 200;

export function HeldTools({ server, held }: { server: string; held: ServerDetail['held'] }) {
  const [shown, more] = useFirst(held, 5, 20);
  return (
    <>
      {shown.map((tool) => (
        <HeldTool key={tool.fingerprint} server={server} tool={tool} />
      ))}
      {more}
    </>
  );
}

function HeldTool({ server, tool }: { server: string; tool: ServerDetail['held'][number] }) {
  const { name, pinned, current, fingerprint } = tool;
  const { run, isBusy, problem } = useAction();
  const accept = () => run(() => act('accept', { server, tool: name, fingerprint }));
  return (
    <section class="card padded stack attention" aria-label="Held tool">
      <h2>
        <code>{name}</code> {pinned ? 'has changed' : 'has lost its pin'}, and is held until you accept it
      </h2>
      <Difference before={pinned} after={current} />
      <Problem text={problem} />
      <div class="row">
        <button type="button" class="primary" disabled={isBusy} onClick={accept}>
          Accept this definition
        </button>
      </div>
    </section>
  );
}

export function ToolChanges({ changes, now }: { changes: ServerDetail['changes']; now: number }) {
  const [shown, more] = useFirst(changes, 5);
  return (
    <Card title="Tool changes">
      {shown.map(({ at, tool, before, after }, index) => (
        <details class="change" key={`${at} ${tool}`} open={index === 0}>
          <summary>
            <code>{tool}</code> {before && after ? 'changed' : after ? 'was added' : 'was withdrawn'}{' '}
            <span class="muted">at {timeOf(at, now)}</span>
          </summary>
          <Difference before={before} after={after} />
        </details>
      ))}
      {more}
    </Card>
  );
}

function Difference({ before, after }: { before: unknown; after: unknown }) {
  const textOf = (value: unknown) => (value ? `${withNothingHidden(JSON.stringify(value, null, 2))}\n` : '');
  const [old, current] = [textOf(before), textOf(after)];
  const parts = useMemo(
    () =>
      diffLines(old, current, { timeout: DIFF_TIMEOUT_MS }) ?? [
        { value: old, removed: true, added: false },
        { value: current, removed: false, added: true },
      ],
    [old, current],
  );
  return (
    <pre class="difference">
      {parts.map(({ value, added, removed }, index) => {
        const [Tag, sign] = added
          ? (['ins', '+'] as const)
          : removed
            ? (['del', '-'] as const)
            : (['span', ' '] as const);
        return <Tag key={index}>{value.replace(/^(?=.)/gm, `${sign} `)}</Tag>;
      })}
    </pre>
  );
}
