import { useEffect, useState } from 'preact/hooks';
import { act, follow } from '../api.js';
import { Problem, useAction } from '../parts/action.js';

/** A login lasts for as long as this is shown. */
export function Login({ server, onEnd }: { server: string; onEnd(): void }) {
  const [url, setUrl] = useState<URL>();
  const [address, setAddress] = useState('');
  const login = useAction();
  const paste = useAction();
  useEffect(() => {
    const controller = new AbortController();
    void login.run(async () => {
      let end: { problem?: string } = { problem: 'The gateway hung up before the login was over.' };
      await follow<never>('dashboard/login', { body: { server }, signal: controller.signal }, (name, data) => {
        if (name === 'url') setUrl(new URL(data));
        else end = data;
      });
      if (end.problem) throw new Error(end.problem);
      onEnd();
    });
    return () => controller.abort();
  }, [server]);
  const finish = (event: Event) => {
    event.preventDefault();
    void paste.run(() => act('paste', { server, address }));
  };
  const isWaiting = login.isBusy && url && /^https?:$/.test(url.protocol);
  return (
    <form class="card padded stack attention" aria-label="Login" onSubmit={finish}>
      <h2>Log in to {server}</h2>
      {login.isBusy && !url && <p class="muted">Asking where to log in…</p>}
      {isWaiting && (
        <>
          <a href={url.href} target="_blank" rel="noreferrer">
            Continue at {url.host}
          </a>
          <label class="field">
            <small>If the gateway is on another machine, the last page will not load. Paste its address here.</small>
            <input type="url" required value={address} onInput={(event) => setAddress(event.currentTarget.value)} />
          </label>
        </>
      )}
      <Problem text={login.problem ?? paste.problem} />
      <div class="row">
        {isWaiting && <button type="submit">Finish</button>}
        <button type="button" onClick={onEnd}>
          {login.isBusy ? 'Cancel' : 'Close'}
        </button>
      </div>
    </form>
  );
}
