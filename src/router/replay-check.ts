// Whether a caller may be given an outcome that is stored.
import type { StoredTarget } from '../contract/face.js';
import type { CallError, ErrorCode } from '../contract/outcome.js';
import type { ToolEntry } from '../contract/registry.js';
import { isSameOrAdopted } from '../ledger/target.js';
import { callableName } from '../text/names.js';
import { shellWord } from '../text/printable.js';
import { admit } from './admit.js';
import { type Call, INTERRUPTED } from './call.js';
import { failedOutcome, hideSecrets } from './conclude.js';
import type { RouterContext } from './context.js';
import { Failure, refusal } from './failure.js';
import { findTool, heldTool, listedTool } from './find.js';
import { refuseIfDenied } from './permit.js';

const OUT_OF_REACH: ErrorCode[] = ['unavailable', 'auth-required', 'overloaded'];
/** `not-sent` speaks of this call alone. */
const FIRST_MAY_HAVE_RUN = 'The first one may have, so do not repeat that under a new key before you have checked.';

/** Views, rules and pins hold for a replay too, but its server need not be up. `own` is a face's tool. */
export async function confirmReplay(context: RouterContext, call: Call, first: StoredTarget, own?: ToolEntry) {
  const tool = own ?? listedTool(context, call) ?? (await findOrRecall(context, call, first));
  applyRules(context, call, tool, own);
  if (first.server !== tool.server || first.tool !== tool.definition.name) throw usedAlready('for another tool');
  const spec = tool.server === null ? undefined : context.directory.slice(tool.server)?.spec;
  if (!spec || (await isSameOrAdopted(context.store, first, spec))) return;
  const { path } = spec.namespace;
  const other = first.origin?.config ?? path;
  const subject = call.key === undefined ? 'The run' : 'The key';
  const where =
    other === path
      ? `when the server "${spec.name}" of ${path} had another entry`
      : `under ${other}, whose server "${spec.name}" is another server or account than that of ${path}`;
  const ways =
    'To keep the two apart, give this config a "namespace" of its own. ' +
    `If they are the same server and account, run \`signalbox adopt ${shellWord(other)}\` with this config.`;
  throw refusal(
    'invalid-arguments',
    `${subject} has been used ${where}.`,
    call.key === undefined ? ways : `${FIRST_MAY_HAVE_RUN} ${ways}`,
  );
}

/** The same checks, for the outcome of a run's step. It sends and reports nothing. */
export async function refusalOfReplay(context: RouterContext, call: Call, target: StoredTarget) {
  try {
    admit(context, call, undefined);
    await confirmReplay(context, call, target);
    return undefined;
  } catch (thrown) {
    const { error } = failedOutcome(context, call, thrown) as { error: CallError };
    hideSecrets(context.observer, error);
    return error;
  } finally {
    call.end();
    context.running.remove(call);
  }
}

export function applyRules({ directory }: RouterContext, call: Call, tool: ToolEntry, own?: ToolEntry): void {
  const { permissions } = directory;
  refuseIfDenied(call, tool, own ? permissions.decideOwn(tool) : permissions.decide(tool), own !== undefined);
}

export function usedAlready(how: string): Failure {
  return refusal(
    'invalid-arguments',
    `The key has been used ${how}.`,
    `${FIRST_MAY_HAVE_RUN} Use a new key only for a new call.`,
  );
}

async function findOrRecall(context: RouterContext, call: Call, first: StoredTarget): Promise<ToolEntry> {
  try {
    return await findTool(context, call);
  } catch (thrown) {
    const code = thrown === INTERRUPTED ? call.interruption : thrown instanceof Failure && thrown.error.code;
    if (!code || (thrown !== INTERRUPTED && !OUT_OF_REACH.includes(code))) throw thrown;
    const held = heldTool(context, call);
    if (held) throw held;
    const { server, tool, hints } = first;
    if (server === null || server !== call.server) throw usedAlready('for another tool');
    // Only the server's list can tell which tool another name stands for.
    if (callableName(server, tool) !== context.directory.targetOf(call.name)) throw thrown;
    const definition = { name: tool, inputSchema: { type: 'object' as const }, annotations: hints };
    const recalled = { name: call.name, server, definition, fingerprint: '' };
    if (!call.spec?.settings.pin) return recalled;
    applyRules(context, call, recalled);
    const what = `The key has been used, and the pin of ${call.name} cannot be checked until "${server}" is up.`;
    throw new Failure('connection-lost', 'unknown', what, 'Call again later with the same key for its outcome.');
  }
}
