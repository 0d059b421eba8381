import type { FaceOptions, Internals } from '../contract/internals.js';
import { traceRequest } from '../observe/tracing.js';
import type { Parts } from './parts.js';

export function traceCall(parts: Parts, call: Internals['call'], name: string, args: unknown, options: FaceOptions) {
  const { directory } = parts.registry;
  const subject = () => {
    const tool = directory.find(String(name));
    const server = tool?.server ? directory.slice(tool.server) : directory.serverOf(String(name));
    return { server, params: { name: tool?.definition.name } };
  };
  return traceRequest('tools/call', options, subject, (traced) => call(name, args, traced));
}

export function traceOtherRequest(
  { registry, observer }: Parts,
  request: Internals['request'],
  ...[server, method, { _meta, ...params }, options]: Parameters<Internals['request']>
) {
  const uri = typeof params.uri === 'string' ? observer.redact(params.uri) : undefined;
  const subject = () => ({ server: registry.directory.slice(server), params: { name: params.name, uri } });
  return traceRequest(method, { ...options, params: { _meta, ...options.params } }, subject, (traced) =>
    request(server, method, params, traced),
  );
}
