// Another process on the same store: `count N`, `read`, `write` for ever, or `hold` a lock.
import { z } from 'zod';
import { openStore } from '../../dist/src/store/open.js';

const [options, job, times] = process.argv.slice(2);
const store = openStore({ ...JSON.parse(options), warn: console.error });
const kind = { name: 'things', version: 1, schema: z.any() };

if (job === 'count') {
  for (let done = 0; done < Number(times); done++) {
    await store.withLock(kind, 'key', async () =>
      store.write(kind, 'key', ((await store.read(kind, 'key')).value ?? 0) + 1),
    );
  }
  store.watch(kind, 'key', () => {});
  console.log(`handlers ${process.listenerCount('SIGTERM') + process.listenerCount('SIGINT')}`);
} else if (job === 'read') {
  console.log(String((await store.read(kind, 'key')).value));
} else if (job === 'write') {
  for (let round = 0; ; round++) {
    await store.write(kind, 'key', String(round % 10).repeat(4_000_000));
    console.log('written');
  }
} else {
  await store.withLock(kind, 'key', () => {
    console.log('holding');
    return new Promise(() => process.stdin.resume());
  });
}
