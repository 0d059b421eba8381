import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { lazyRequire } from '../process/lazy.js';
import { lastingNodePath } from '../process/node-path.js';

/** Found at once, since an upgrade of Node may remove the one that runs this process. */
const NODE = lastingNodePath();
const MANIFEST = createRequire(import.meta.url).resolve('mcp-signalbox/package.json');
const loadSemver = lazyRequire<typeof import('semver')>('semver');

/** An installed copy of Signalbox. */
export interface Installation {
  node: string;
  script: string;
  version: string;
}

/** As it is on disk now, which after an upgrade is not what this process has loaded. */
export function installedProgram(): Installation {
  const version = /"version": *"([^"]+)"/.exec(textOf(MANIFEST))?.[1] ?? '0';
  return { node: NODE, script: process.argv[1] as string, version };
}

/** Differs when this copy has been replaced. The script names its bundle by its hash, so a new build shows too. */
export function buildStamp(): string {
  const { script, version } = installedProgram();
  return `${version} ${textOf(script)}`;
}

export function isNewer(version: string, than: string): boolean {
  const { gt, valid } = loadSemver();
  return gt(valid(version) ?? '0.0.0', valid(than) ?? '0.0.0');
}

function textOf(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}
