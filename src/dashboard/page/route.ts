import { useEffect, useState } from 'preact/hooks';

export type Route =
  | { view: 'overview' }
  | { view: 'calls'; list?: string }
  | { view: 'server' | 'tools'; name?: string; server?: string };

export const hrefOf = ({ view, ...rest }: Route) => `#/${view}?${new URLSearchParams(rest)}`.replace(/\?$/, '');

export function useRoute(): Route {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const follow = () => setHash(location.hash);
    addEventListener('hashchange', follow);
    return () => removeEventListener('hashchange', follow);
  }, []);
  const [, view, query] = /^#\/(calls|server|tools)(?:\?(.*))?$/.exec(hash) ?? [];
  return { ...Object.fromEntries(new URLSearchParams(query)), view: (view as Route['view']) ?? 'overview' };
}
