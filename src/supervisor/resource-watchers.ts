type Listener = (update: { uri: string }) => void;

/** Who watches which of a server's resources. It outlives the links, and each new one subscribes again. */
export class ResourceWatchers {
  private readonly listeners = new Map<string, Set<Listener>>();

  constructor(private readonly onUrisChanged: () => void) {}

  uris(): string[] {
    return [...this.listeners.keys()];
  }

  watch(uri: string, listener: Listener): () => void {
    const listeners = this.listeners.get(uri) ?? new Set();
    this.listeners.set(uri, listeners.add(listener));
    if (listeners.size === 1) this.onUrisChanged();
    return () => {
      listeners.delete(listener);
      if (listeners.size === 0 && this.listeners.delete(uri)) this.onUrisChanged();
    };
  }

  /** A server may name a resource below the one that is watched. */
  notify(uri: string): void {
    for (const [watched, listeners] of this.listeners) {
      const isBelow = uri.startsWith(watched.endsWith('/') ? watched : `${watched}/`);
      if (uri === watched || isBelow) for (const listener of listeners) listener({ uri });
    }
  }
}
