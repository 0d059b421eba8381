import { Server } from 'node:net';

/** A turn of the event loop that took no longer than this handled nothing. */
const EMPTY_TURN_MS = 0.03;
const PATIENCE_MS = 1000;

/**
 * Stops listening, and leaves open connections alone. Closing resets a connection that the kernel has taken and we
 * have not, and a balancer cannot safely resend that. So it follows at once on an empty turn of the event loop.
 */
export function closePort(server: Server, countAccepted: () => number, deadline: number): Promise<void> {
  // An HTTP server's own `close` would also cut idle connections, with whatever is on its way over them.
  const { close } = Server.prototype;
  // The first call of a function is slow, and here every microsecond is a chance for a connection to slip in.
  close.call(new Server());
  const patientUntil = performance.now() + PATIENCE_MS;

  return new Promise((resolve) => {
    function turn(startedAt: number, before: number): void {
      const isLate = Date.now() >= deadline;
      const now = performance.now();
      const isEmpty = countAccepted() === before && (now - startedAt < EMPTY_TURN_MS || now > patientUntil);
      if (!isEmpty && !isLate) return void setImmediate(turn, now, countAccepted());
      close.call(server);
      resolve();
    }
    turn(0, -1);
  });
}
