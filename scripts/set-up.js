// Makes a fresh clone ready to run: installs if that is needed, and builds.
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';

const modifiedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const installed = modifiedAt('node_modules/.package-lock.json') >= modifiedAt('package-lock.json');

// Installing builds too, through `prepare`.
const command = installed ? 'npm run --silent build' : 'npm install --include=dev --no-audit --no-fund';
process.exitCode = spawnSync(command, { shell: true, stdio: ['ignore', 2, 2] }).status ?? 1;
