import type { State } from '../../../contract/registry.js';
import type { ChartEdge } from '../../wire.js';

type Point = { x: number; y: number };
type Box = Point & { width: number; height: number };
type Place = State | 'connected';

const pill = (x: number, y: number, width = 104): Box => ({ x, y, width, height: 30 });

/** Only the places are drawn by hand. The arrows come from the machine. */
const BOXES: Record<Place, Box> = {
  stopped: pill(70, 22),
  idle: pill(236, 22),
  connecting: pill(90, 132),
  connected: { x: 346, y: 126, width: 132, height: 132 },
  ready: pill(346, 102),
  refreshing: pill(346, 166),
  authenticating: pill(90, 258, 124),
  failed: pill(306, 258),
};
const CONNECTED: State[] = ['ready', 'refreshing'];
const GAP = 4;

export function Statechart({ edges, current }: { edges: ChartEdge[]; current: State }) {
  const arrows = grouped(edges);
  const isLit = (place: Place) => place === current || (place === 'connected' && CONNECTED.includes(current));
  const next = edges.filter(({ from }) => from === current).map(({ to }) => to);
  return (
    <figure class="statechart">
      <svg viewBox="0 0 420 282" role="img" aria-label={`It is ${current}, and can go to ${next.join(', ')}.`}>
        {['plain', 'lit'].map((id) => (
          <marker key={id} id={id} viewBox="0 0 8 8" refX="6" refY="4" markerWidth="6" markerHeight="6" orient="auto">
            <path d="M0 0l8 4-8 4z" />
          </marker>
        ))}
        {(Object.entries(BOXES) as [Place, Box][]).map(([place, { x, y, width, height }]) => (
          <g key={place} class={place === 'connected' ? 'group' : place === current ? `current tone ${place}` : 'node'}>
            <rect x={x - width / 2} y={y - height / 2} width={width} height={height} rx="15" />
            <text x={x} y={place === 'connected' ? y - height / 2 + 14 : y}>
              {place}
            </text>
          </g>
        ))}
        {arrows.map(([from, to]) => {
          const kind = isLit(from) ? 'lit' : 'plain';
          const hasReturn = arrows.some(([a, b]) => a === to && b === from);
          const ends = lineBetween(BOXES[from], BOXES[to], hasReturn ? 5 : 0);
          return <line key={`${from} ${to}`} class={kind} marker-end={`url(#${kind})`} {...ends} />;
        })}
      </svg>
      <figcaption>
        Unless it is disabled, Reconnect or a new config starts it again from any state. A shutdown stops it.
      </figcaption>
    </figure>
  );
}

/** A move that both connected states have is drawn once, from their frame. */
function grouped(edges: ChartEdge[]): [Place, Place][] {
  const isShared = (to: State) => CONNECTED.every((from) => edges.some((edge) => edge.from === from && edge.to === to));
  return edges.flatMap(({ from, to }): [Place, Place][] => {
    if (!CONNECTED.includes(from) || !isShared(to)) return [[from, to]];
    return from === 'ready' ? [['connected', to]] : [];
  });
}

/** From border to border, moved aside by `shift`. */
function lineBetween(from: Box, to: Box, shift: number) {
  const length = Math.hypot(to.x - from.x, to.y - from.y);
  const [dx, dy] = [(to.x - from.x) / length, (to.y - from.y) / length];
  const [asideX, asideY] = [dy * shift, -dx * shift];
  const border = ({ x, y, width, height }: Box, sign: number): Point => {
    const reach = (half: number, aside: number, step: number) =>
      (half + GAP - aside * Math.sign(step * sign)) / Math.abs(step);
    const distance = sign * Math.min(reach(width / 2, asideX, dx), reach(height / 2, asideY, dy));
    return { x: x + asideX + dx * distance, y: y + asideY + dy * distance };
  };
  const [start, end] = [border(from, 1), border(to, -1)];
  return { x1: start.x, y1: start.y, x2: end.x, y2: end.y };
}
