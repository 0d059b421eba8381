// Usage: npm run bench:soak [-- --scale 0.1]. It exits 1 if the heap, the handles or the listeners grow.
import './sandbox.js';
import { numericFlags } from './flags.js';
import { atMost, report, whole } from './report.js';
import { takeReading } from './soak/readings.js';
import { Workload } from './soak/workload.js';

const FULL_SIZE = { calls: 1_000_000, refreshes: 10_000, restarts: 1000 };
const LAPS = 10;
const MAX_GROWTH = 1.1;

const { scale } = numericFlags({ scale: 1 });
const shareOf = (share) =>
  Object.fromEntries(Object.entries(FULL_SIZE).map(([key, size]) => [key, Math.ceil(size * share)]));
const describe = (figures) =>
  Object.entries(figures)
    .map(([key, value]) => `${whole(value)} ${key}`)
    .join(', ');

const workload = await Workload.start();
console.log(`soak: ${describe(shareOf(scale))}, after a warm-up`);
// It does not shrink with the scale: compiled code and full caches would then pass for a leak.
await workload.run(shareOf(1 / 20));
await workload.fillPools();
const warm = await takeReading();
const doneWhenWarm = { ...workload.done };
console.log(`  warm    ${describe(warm)}`);

const readings = [];
for (let lap = 1; lap <= LAPS; lap++) {
  await workload.run(shareOf(scale / LAPS));
  readings.push(await takeReading());
  console.log(`  lap ${String(lap).padEnd(4)}${describe(readings.at(-1))}`);
}
await workload.close();

const done = Object.entries(workload.done).map(([key, count]) => [key, count - doneWhenWarm[key]]);
console.log(`  The runtime's events show ${describe(Object.fromEntries(done))}.`);
for (const key of Object.keys(warm)) {
  const highest = Math.max(...readings.map((reading) => reading[key]));
  const detail = `${whole(highest)} against ${whole(warm[key])}`;
  report(`${key}, highest against warm`, highest / warm[key], { target: atMost(MAX_GROWTH), detail });
}
