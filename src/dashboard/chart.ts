import type { AnyStateNode } from 'xstate';
import { connectionMachine } from '../../machines/connection.js';
import type { State } from '../contract/registry.js';
import type { ChartEdge } from './wire.js';

/**
 * The moves between public states, read from the machine itself. Of those that the root offers from every state
 * (reconnect, reconfigure, stop), only the way out of `stopped` is given.
 */
export function chartEdges(): ChartEdge[] {
  const { root } = connectionMachine as { root: AnyStateNode };
  const edges = descendants(root).flatMap((node) => {
    const sources = node === root ? ['stopped' as const] : statesAt(node);
    const targets = [...node.transitions.values(), node.always ?? []].flat().flatMap(({ target }) => target ?? []);
    return sources.flatMap((from) => targets.map((target) => ({ from, to: landing(target) })));
  });
  const moves = edges.filter(({ from, to }) => from !== to);
  return [...new Map(moves.map((edge) => [`${edge.from} ${edge.to}`, edge])).values()];
}

function descendants(node: AnyStateNode): AnyStateNode[] {
  return [node, ...Object.values<AnyStateNode>(node.states).flatMap(descendants)];
}

function tagOf(node: AnyStateNode | undefined): State | undefined {
  return node && ((node.tags[0] as State | undefined) ?? tagOf(node.parent));
}

/** The public states in which this node is active. */
function statesAt(node: AnyStateNode): State[] {
  return [...new Set(descendants(node).flatMap((inner) => tagOf(inner) ?? []))];
}

/** The public state that entering this node ends in. A state that only decides is followed along its default. */
function landing(node: AnyStateNode): State {
  return tagOf(node) ?? landing((node.always?.at(-1) ?? node.initial).target?.[0] as AnyStateNode);
}
