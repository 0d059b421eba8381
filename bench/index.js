// Usage: npm run bench [-- PART... --tools FOLDER]. It exits 1 if a target is missed. docs/benchmarks.md has the methods.
import './sandbox.js';
import { parseArgs } from 'node:util';

const PARTS = {
  calls: 'Small calls per second, against a bare 1.x SDK client',
  values: "The time of a call with a large value, against the SDK client's",
  gateway: "The time of the SDK client's call through a gateway, against its call to the server itself",
  ledger: 'The time that the ledger, the audit log, a key and an approval take',
  scripts: "A script's time, against the same calls from the library",
  agent: "An agent's conversation, against a loop written on the two SDKs",
  toolsets: 'A toolset over 2,000 tools',
  commands: 'The time of a command, against that of an empty Node process',
  history: 'The time to read a full history',
  startup: 'From process start to the first answered call, against the SDK client',
  memory: 'Memory of an idle process, against the SDK client',
  registry: 'Work done for a change in one of 100 servers',
  recovery: 'Time until a server is ready again',
  scale: '1,000 servers against 100, with 20 tools each',
  stalls: 'The longest stall of the event loop, with 50,000 tools on 50 servers',
  results: 'A result of 32 MB against one of 3.2 MB',
};

const { values: flags, positionals: asked } = readArguments();
for (const name of asked.length > 0 ? asked : Object.keys(PARTS)) {
  console.log(`${name}: ${PARTS[name]}`);
  const { run } = await import(`./parts/${name}.js`);
  await run(flags);
}

function readArguments() {
  try {
    const given = parseArgs({ options: { tools: { type: 'string' } }, allowPositionals: true });
    const unknown = given.positionals.find((name) => !Object.hasOwn(PARTS, name));
    if (unknown) throw new Error(`There is no part "${unknown}".`);
    return given;
  } catch (error) {
    console.error(`${error.message}\nUsage: npm run bench -- [PART...] [--tools FOLDER]`);
    console.error(`Parts: ${Object.keys(PARTS).join(', ')}`);
    process.exit(2);
  }
}
