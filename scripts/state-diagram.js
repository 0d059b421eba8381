// Writes the diagram in docs/states.md from the machine. With --check, it fails if the page is out of date.
import { readFileSync, writeFileSync } from 'node:fs';
import { connectionMachine } from '../dist/machines/connection.js';

const PAGE = new URL('../docs/states.md', import.meta.url);
// Every state takes these, so arrows for them would hide the rest.
const EVERYWHERE = ['RECONNECT', 'RECONFIGURE'];

const ancestry = (node) => (node ? [node, ...ancestry(node.parent)] : []);
const leavesOf = (node) => (node.type === 'atomic' ? [node] : Object.values(node.states).flatMap(leavesOf));
const tagOf = (node) => ancestry(node).flatMap(({ tags }) => tags)[0];

/** The public states in which entering a node can end. */
function landings(node) {
  if (tagOf(node)) return [tagOf(node)];
  return (node.always?.flatMap(({ target }) => target) ?? node.initial.target).flatMap(landings);
}

function labelOf({ eventType, guard, source }) {
  const [, kind, rest] = /^xstate\.(after|done|error)\.(.*)/.exec(eventType) ?? [];
  const invoked = source.invoke[0]?.src;
  const label = { after: `after ${rest?.split('.')[0]}`, done: `${invoked} done`, error: `${invoked} failed` }[kind];
  return `${label ?? eventType}${typeof guard === 'string' ? ` [${guard}]` : ''}`;
}

const arrows = new Map();
for (const leaf of leavesOf(connectionMachine.root).filter(tagOf)) {
  const transitions = ancestry(leaf).flatMap((node) => [...node.transitions.values()].flat());
  for (const transition of transitions.filter(({ eventType }) => !EVERYWHERE.includes(eventType))) {
    for (const to of (transition.target ?? []).flatMap(landings).filter((tag) => tag !== tagOf(leaf))) {
      const arrow = `${tagOf(leaf)} --> ${to}`;
      arrows.set(arrow, new Set([...(arrows.get(arrow) ?? []), labelOf(transition)]));
    }
  }
}

const lines = [
  ...landings(connectionMachine.root).map((tag) => `[*] --> ${tag}`),
  ...[...arrows].map(([arrow, labels]) => `${arrow}: ${[...labels].join(', ')}`),
];
const page = readFileSync(PAGE, 'utf8');
const updated = page.replace(/(?<=stateDiagram-v2\n)[^`]*/, lines.map((line) => `  ${line}\n`).join(''));
if (!process.argv.includes('--check')) writeFileSync(PAGE, updated);
else if (updated !== page) throw new Error('docs/states.md is out of date. Run `npm run diagram`.');
