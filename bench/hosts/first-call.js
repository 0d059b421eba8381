// A whole process that loads one client, makes one call and, if asked, sits idle.
const { client, server, idleMs } = JSON.parse(process.argv[2]);
const { connect } = await import(`./${client}.js`);
const { echo, close } = await connect(server);
if ((await echo('hello')) !== 'hello') throw new Error('The reply is wrong.');
const ms = performance.now();

if (idleMs) {
  await new Promise((resolve) => setTimeout(resolve, idleMs));
  globalThis.gc();
}
const { rss, heapUsed } = process.memoryUsage();
console.log(JSON.stringify({ ms, residentMb: rss / 1e6, heapMb: heapUsed / 1e6 }));
await close();
