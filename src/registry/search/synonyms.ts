import { termsOf } from './terms.js';

// The verbs and nouns that any API is described with. The words of one field are left to `embed`.
const GROUPS = [
  'create add make',
  'delete remove',
  'get fetch retrieve',
  'list show',
  'search find',
  'update edit modify',
  'write save',
  'run execute',
  'folder directory dir',
  'image picture photo',
  'database db',
  'url link',
].map(termsOf);

const GROUP_OF = new Map(GROUPS.flatMap((group) => group.map((term) => [term, group])));

export function synonymsOf(term: string): string[] {
  return GROUP_OF.get(term) ?? [];
}
