import { fileURLToPath } from 'node:url';

const path = (name) => fileURLToPath(new URL(name, import.meta.url));

export const CLI = path('../../dist/bundle/signalbox.js');
export const ECHO_SERVER = path('echo-server.js');
export const BYTE_PIPE = path('byte-pipe.js');
export const SDK_PROXY = path('sdk-proxy.js');

export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
