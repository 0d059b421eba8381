// MCP's Skills extension. A skill's files are resources, so their addresses lead to their server as any resource's do.

import type { Outcome } from '../../contract/outcome.js';
import type { CallOptions } from '../../contract/view.js';
import { SKILLS_EXTENSION } from '../../protocol/extensions.js';
import type { Params } from '../../protocol/messages.js';
import { isObject } from '../../text/json.js';
import { qualify } from '../surface/resources.js';
import type { Surface } from '../surface/surface.js';
import { RpcError, refuseCursor, textParam } from './errors.js';

const MAX_PAGES = 100;

type Rename = (uri: string) => string;

export async function listSkills(surface: Surface, params: Params, options: CallOptions): Promise<Params> {
  refuseCursor(params);
  await surface.started();
  const skills: Params[] = [];
  for (const server of surface.serversWith(SKILLS_EXTENSION)) {
    let page: Params = {};
    for (let pages = 0; pages === 0 || (page.nextCursor && pages < MAX_PAGES); pages++) {
      const outcome = await surface.forward(server, 'skills/list', { cursor: page.nextCursor }, options);
      if (!outcome.ok && surface.server === undefined) break;
      page = resultOf(outcome);
      for (const skill of objectsIn(page.skills)) skills.push(withAddresses(skill, renameFor(surface, server, skill)));
    }
  }
  return { skills };
}

export async function getSkill(surface: Surface, params: Params, options: CallOptions): Promise<Params> {
  const { server, uri, showUri } = await surface.findResource(textParam(params, 'uri'));
  const result = resultOf(await surface.forward(server, 'skills/get', { uri }, options));
  return isObject(result.skill) ? { ...result, skill: withAddresses(result.skill, showUri) } : result;
}

export async function readDirectory(surface: Surface, params: Params, options: CallOptions): Promise<Params> {
  const { server, uri, showUri } = await surface.findResource(textParam(params, 'uri'));
  const result = resultOf(await surface.forward(server, 'resources/directory/read', { uri }, options));
  return { ...result, resources: objectsIn(result.resources).map((resource) => withAddresses(resource, showUri)) };
}

/** A client refuses a file outside its skill's folder, so either all of a skill's addresses name its server, or none. */
function renameFor(surface: Surface, server: string, skill: Params): Rename {
  const folder = String(skill.uri).replace(/\/[^/]*$/, '');
  const uris = [folder, ...[skill, ...objectsIn(skill.resources)].map(({ uri }) => String(uri))];
  const registry = surface.view.snapshot();
  const leadsThere = (uri: string) => surface.resources().addressOf(server, uri, registry) === uri;
  return uris.every(leadsThere) ? (uri) => uri : (uri) => qualify(server, uri);
}

function withAddresses(entry: Params, rename: Rename): Params {
  const renamed = { ...entry, uri: rename(String(entry.uri)) };
  if (!Array.isArray(entry.resources)) return renamed;
  return { ...renamed, resources: objectsIn(entry.resources).map((file) => withAddresses(file, rename)) };
}

const objectsIn = (list: unknown): Params[] => (Array.isArray(list) ? list.filter(isObject) : []);

function resultOf(outcome: Outcome<Params>): Params {
  if (outcome.ok) return outcome.result;
  throw RpcError.fromFailure(outcome.error);
}
