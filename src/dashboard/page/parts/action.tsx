import { useState } from 'preact/hooks';
import { messageOf } from '../../../text/printable.js';

/** The state of something that a button starts. */
export function useAction() {
  const [state, setState] = useState<{ isBusy: boolean; problem?: string }>({ isBusy: false });
  async function run(action: () => Promise<unknown>): Promise<void> {
    setState({ isBusy: true });
    try {
      await action();
      setState({ isBusy: false });
    } catch (error) {
      setState({ isBusy: false, problem: messageOf(error) });
    }
  }
  return { ...state, run };
}

export function Problem({ text }: { text: string | undefined }) {
  return text ? (
    <p class="problem" role="alert">
      {text}
    </p>
  ) : null;
}
