import { termsOf } from './terms.js';

// The verbs and nouns that any API is described with. The words of one field are left to `embed`.
const GROUPS = [
  'create add new make generate',
  'delete remove erase drop',
  'get fetch retrieve obtain',
  'read load open view',
  'list show display enumerate',
  'search find locate lookup',
  'update edit modify change',
  'write save store',
  'run execute',
  'convert transform translate',
  'folder directory dir',
  'image picture photo',
  'document file doc',
  'repository repo',
  'database db',
  'url link',
  'information info detail metadata',
].map(termsOf);

const GROUP_OF = new Map(GROUPS.flatMap((group) => group.map((term) => [term, group])));

export function synonymsOf(term: string): string[] {
  return GROUP_OF.get(term) ?? [];
}
