import { shorten } from '../text/printable.js';

const MAX_LENGTH = 200;

/** The start of a description, on one line. A server may have sent anything in its place. */
export function summaryOf({ description }: { description?: unknown }): string {
  return typeof description === 'string' ? shorten(description.replace(/\s+/g, ' ').trim(), MAX_LENGTH) : '';
}
