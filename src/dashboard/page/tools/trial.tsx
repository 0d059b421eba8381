import type { Progress } from '@modelcontextprotocol/client';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { CallOutcome } from '../../../contract/outcome.js';
import type { ToolEntry } from '../../../contract/registry.js';
import { follow, Refused } from '../api.js';
import { Problem, useAction } from '../parts/action.js';
import { Choice } from '../parts/card.js';
import { argumentsOf, FieldInput, fieldsOf, parseJson } from './fields.js';
import { Result } from './result.js';

const MODES = [
  [false, 'Form'],
  [true, 'JSON'],
] as const;

/** A form that makes a real call. */
export function Trial({ tool, asks }: { tool: ToolEntry; asks: boolean }) {
  const fields = fieldsOf(tool.definition.inputSchema);
  const [typed, setTyped] = useState(new Map<string, string>());
  const [json, setJson] = useState<string>();
  const [progress, setProgress] = useState<Progress>();
  const [ended, setEnded] = useState<{ outcome: CallOutcome; durationMs: number }>();
  const { run, isBusy, problem } = useAction();
  const controller = useRef<AbortController | undefined>(undefined);
  useEffect(() => () => controller.current?.abort(), []);

  async function call(): Promise<void> {
    setEnded(undefined);
    setProgress(undefined);
    const args = json === undefined ? argumentsOf(fields, typed) : parseJson(json, 'The text');
    controller.current = new AbortController();
    const { signal } = controller.current;
    const startedAt = performance.now();
    let outcome: CallOutcome | undefined;
    await follow<never>('call', { body: { name: tool.name, args, approved: asks }, signal }, (name, data) => {
      if (name === 'outcome') outcome = data;
      else setProgress(data);
    }).catch((error) => {
      if (error instanceof Refused && error.status < 500) throw error;
    });
    if (!outcome) throw new Error(`${signal.aborted ? 'It was cancelled' : 'No answer came'}. The call may have run.`);
    setEnded({ outcome, durationMs: performance.now() - startedAt });
  }

  const submit = (event: Event) => {
    event.preventDefault();
    if (!isBusy) void run(call);
  };
  const chooseMode = (isJson: boolean) => {
    if (isBusy || isJson === (json !== undefined)) return;
    void run(async () => setJson(isJson ? JSON.stringify(argumentsOf(fields, typed), null, 2) : undefined));
  };
  return (
    <form class="trial stack" aria-label="Try it" onSubmit={submit}>
      <div class="heading">
        <h3>Try it</h3>
        <Choice<boolean> label="Arguments as" options={MODES} value={json !== undefined} onChoose={chooseMode} />
      </div>
      {json === undefined ? (
        fields.map((field) => (
          <FieldInput
            key={field.name}
            field={field}
            value={typed.get(field.name) ?? ''}
            onInput={(text) => setTyped((before) => new Map(before).set(field.name, text))}
          />
        ))
      ) : (
        <textarea
          aria-label="Arguments"
          rows={6}
          spellcheck={false}
          value={json}
          onInput={(event) => setJson(event.currentTarget.value)}
        />
      )}
      <div class="row">
        <button type="submit" class="primary" aria-disabled={isBusy}>
          {asks ? 'Approve and run' : 'Run'}
        </button>
        {isBusy && (
          <button type="button" onClick={() => controller.current?.abort()}>
            Cancel
          </button>
        )}
        <small>{isBusy ? `Running… ${progress ? describe(progress) : ''}` : 'This calls the real tool.'}</small>
      </div>
      <Problem text={problem} />
      <div aria-live="polite">{ended && <Result {...ended} />}</div>
    </form>
  );
}

const describe = ({ progress, total, message }: Progress) =>
  `${progress}${total ? ` of ${total}` : ''} ${message ?? ''}`;
