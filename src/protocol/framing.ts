// How a message is written. `lines.ts` and `event-stream.ts` read them back.

import type { WrittenJson } from '../contract/connection.js';
import { stringifyJson } from '../text/exact-json.js';
import type { Message, Params } from './messages.js';
import { metaOf } from './meta.js';

/** An empty comment, which keeps an event stream from falling silent. */
export const KEEP_ALIVE = ':\n\n';

export const lineOf = (message: object): string => `${stringifyJson(message)}\n`;

/** As `lineOf`, for a request whose `arguments` may have been written out already. */
export function requestLineOf(request: Message, written: WrittenJson | undefined): string {
  const { id, method, params } = request;
  if (!written || !params || params.arguments !== written.value || method !== 'tools/call') return lineOf(request);
  const others = isPlainCall(params, id)
    ? `{"name":${JSON.stringify(params.name)},"_meta":{"progressToken":${id}}`
    : stringifyJson({ ...params, arguments: undefined }).slice(0, -1);
  return `{"jsonrpc":"2.0","id":${id},"method":"tools/call","params":${others},"arguments":${written.json}}}\n`;
}

/** It has only a name, arguments and a progress token. To stringify those objects is a tenth of such a call's time. */
function isPlainCall(params: Params, id: Message['id']): boolean {
  const meta = metaOf(params);
  return meta.progressToken === id && Object.keys(meta).length === 1 && Object.keys(params).length === 3;
}

export const eventOf = (data: unknown, name = 'message'): string => `event: ${name}\ndata: ${stringifyJson(data)}\n\n`;
