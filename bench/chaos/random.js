import { createHash } from 'node:crypto';

/** Numbers from 0 to 1, the same for the same seed. */
export function seededRandom(seed) {
  let count = 0;
  const random = () => createHash('sha256').update(`${seed} ${count++}`).digest().readUInt32BE() / 2 ** 32;
  return Object.assign(random, { pick: (items) => items[Math.floor(random() * items.length)] });
}
