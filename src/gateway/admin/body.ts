import { z } from 'zod';
import { readJson } from '../http/body.js';
import { HttpError } from '../http/respond.js';
import type { AdminRequest } from './routes.js';

export async function readBody<Body>({ hub, request }: AdminRequest, schema: z.ZodType<Body>): Promise<Body> {
  const parsed = schema.safeParse(await readJson(request, hub.internals.config().gateway.limits));
  if (!parsed.success) throw new HttpError(400, z.prettifyError(parsed.error));
  return parsed.data;
}
