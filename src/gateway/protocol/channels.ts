import { Subscription } from 'rxjs';
import type { ChannelMessage } from '../../contract/subscriptions.js';
import { CHANNEL } from '../../protocol/extensions.js';
import { notification, type Params } from '../../protocol/messages.js';
import { heapBytesOf, isObject } from '../../text/json.js';
import type { Surface } from '../surface/surface.js';

/** Of messages that come while the client has no stream to take them. */
const MAX_HELD_BYTES = 1024 * 1024;

/**
 * Passes the messages of Claude Code's channels on to one client. A channel that can grant permissions speaks for the
 * person at that client, so those messages pass only if there can be no other client.
 */
export class ChannelForwarder {
  readonly #surface: Surface;
  readonly #isOnlyClient: boolean;
  readonly #teardown = new Subscription();
  #send?: (message: object) => void;
  #held: object[] = [];
  #heldBytes = 0;
  #hasBegun = false;

  constructor(surface: Surface, isOnlyClient: boolean) {
    this.#surface = surface;
    this.#isOnlyClient = isOnlyClient;
    this.#teardown.add(surface.internals.subscriptions.channels$.subscribe((message) => this.#pass(message)));
  }

  /** What the handshake declares under `experimental`. */
  capabilities(): Params {
    const names = this.#isOnlyClient ? [CHANNEL.capability, CHANNEL.permissionCapability] : [CHANNEL.capability];
    return Object.fromEntries(
      names.filter((name) => this.#surface.serversWith(name).length > 0).map((name) => [name, {}]),
    );
  }

  /** `send` is given for as long as the client can take messages. */
  deliverTo(send: ((message: object) => void) | undefined): void {
    this.#send = send;
    if (!send) return;
    for (const message of this.#held.splice(0)) send(message);
    this.#heldBytes = 0;
    if (this.#hasBegun) return;
    this.#hasBegun = true;
    const { subscriptions } = this.#surface.internals;
    for (const server of this.#surface.serversWith(CHANNEL.capability))
      this.#teardown.add(subscriptions.keepAwake(server));
  }

  askPermission(params: Params): void {
    for (const server of this.#isOnlyClient ? this.#surface.serversWith(CHANNEL.permissionCapability) : []) {
      this.#surface.internals.subscriptions.tellChannel(server, CHANNEL.permissionRequest, params);
    }
  }

  close(): void {
    this.#teardown.unsubscribe();
  }

  #pass({ server, method, params }: ChannelMessage): void {
    if ((this.#surface.server ?? server) !== server) return;
    const isPermission = method === CHANNEL.permission;
    if (
      isPermission &&
      !(this.#isOnlyClient && this.#surface.serversWith(CHANNEL.permissionCapability).includes(server))
    )
      return;
    // The client sees all channels as one, and its model must know where to reply.
    const isAmongSeveral = !isPermission && this.#surface.serversWith(CHANNEL.capability).length > 1;
    const meta = isAmongSeveral && { meta: { ...(isObject(params.meta) && params.meta), server } };
    const message = notification(method, { ...params, ...meta });
    if (this.#send) this.#send(message);
    else {
      this.#heldBytes += heapBytesOf(message);
      if (this.#heldBytes <= MAX_HELD_BYTES) this.#held.push(message);
    }
  }
}
