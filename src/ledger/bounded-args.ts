import { isObject } from '../text/json.js';

const MAX_LENGTH = 65_536;
const LENGTH_OF_A_VALUE = 8;
/** Tried in turn, until the arguments fit. */
const CUTS = [
  { text: 1000, members: 100, depth: 8 },
  { text: 200, members: 100, depth: 1 },
];

/** The arguments that an entry keeps. Of large ones, the ids and the beginnings of texts are what a person needs. */
export function boundedArgs(args: unknown): { args: unknown; argsCut?: true } {
  if (roomAfter(args, MAX_LENGTH) >= 0) return { args };
  for (const limits of CUTS) {
    const shortened = cut(args, limits, limits.depth);
    if (roomAfter(shortened, MAX_LENGTH) >= 0) return { args: shortened, argsCut: true };
  }
  return { args: {}, argsCut: true };
}

/** Estimates the length as JSON, and stops once the room is used up. */
function roomAfter(value: unknown, room: number): number {
  if (typeof value === 'string') return room - value.length - 2;
  let left = room - LENGTH_OF_A_VALUE;
  if (typeof value !== 'object') return left;
  if (Array.isArray(value)) {
    for (let index = 0; index < value.length && left >= 0; index++) left = roomAfter(value[index], left - ','.length);
    return left;
  }
  for (const key in value) {
    if (left < 0) break;
    left = roomAfter(value[key as keyof typeof value], left - key.length);
  }
  return left;
}

function cut(value: unknown, limits: (typeof CUTS)[number], depth: number): unknown {
  if (typeof value === 'string') return value.length > limits.text ? `${value.slice(0, limits.text)}…` : value;
  if (typeof value !== 'object' || value === null) return value;
  if (depth === 0) return '…';
  const within = (member: unknown) => cut(member, limits, depth - 1);
  if (!isObject(value)) return (value as unknown[]).slice(0, limits.members).map(within);
  const members = Object.entries(value).slice(0, limits.members);
  return Object.fromEntries(members.map(([key, member]) => [key, within(member)]));
}
