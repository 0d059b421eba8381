// The least that any process in the middle can cost.
import { spawn } from 'node:child_process';
import { ECHO_SERVER } from './programs.js';

const server = spawn(process.execPath, [ECHO_SERVER], { stdio: ['pipe', 'pipe', 'inherit'] });
process.stdin.pipe(server.stdin);
server.stdout.pipe(process.stdout);
