import { z } from 'zod';

/** The callers that the gateway names by itself. */
const RESERVED_NAMES = ['default', 'anonymous', 'admin', 'stdio'];

const count = z.int().positive();

export const clientName = z
  .string()
  .regex(/^[A-Za-z0-9][\w.@-]{0,63}$/, 'A client name is up to 64 letters, digits and "_.@-".')
  .refine((name) => !RESERVED_NAMES.includes(name), `These client names are taken: ${RESERVED_NAMES.join(', ')}.`);

const client = z.strictObject({
  token: z.string().describe('The bearer token, usually written as "${VARIABLE}".'),
  allow: z.array(z.string()).optional().describe('If given, this client sees nothing else.'),
  deny: z.array(z.string()).optional().describe('Rules for the tools that it does not see.'),
  variables: z
    .record(z.string(), z.string())
    .optional()
    .describe('Its own values for the variables in the "env" and "headers" of an isolated server.'),
});

const host = z.string().regex(/^([\w.-]+|\[[\da-fA-F:]+\])$/, 'Expected a host name alone, such as "mcp.example.com".');

const origin = z
  .string()
  .regex(/^[a-z][a-z\d+.-]*:\/\/[^/\s*]+$/i, 'Expected an origin with no path, such as "https://app.example.com".');

const limits = z.strictObject({
  maxBodyBytes: count.default(32 * 1024 * 1024).describe('A larger request gets 413.'),
  maxDepth: count.max(1000).default(256).describe('A message with more levels of JSON gets 400, also on stdio.'),
  maxValues: count
    .default(1_000_000)
    .describe(
      'A message with more values gets 400, also on stdio. A long number counts five times, and makes each escape in the message count once.',
    ),
  maxHeldBytes: count
    .optional()
    .describe('The memory that running requests may hold. Default: an eighth of the heap, up to 256 MiB.'),
  requestsPerSecond: count.default(20_000).describe('Further requests get 429.'),
  maxOpenRequests: count.default(20_000).describe('Further requests get 429. Streams count too.'),
  maxSessions: count.default(10_000).describe('Past this, idle sessions end. If there are none, a new one gets 429.'),
  sessionIdleMs: count.default(24 * 3_600_000).describe('A session ends after this long with no request or stream.'),
});

const PLAIN_ADDRESS = /^(https:\/\/[^\s"\\#@/]+|http:\/\/(localhost|127(\.\d+){3}|\[::1\])(:\d+)?)(\/[^\s"\\#]*)?$/;
const isAddress = (text: string) => PLAIN_ADDRESS.test(text) && URL.canParse(text);
const address = z.string().refine(isAddress, 'Expected an https:// address, or an http:// one on loopback.');
const scope = z.string().regex(/^[!#-[\]-~]+$/, 'Expected one scope, with no space or quote.');
const claimValue = z.union([z.string(), z.number(), z.boolean()]);

const claimsView = client.pick({ allow: true, deny: true }).extend({
  claims: z
    .record(z.string(), z.union([claimValue, z.array(claimValue)]))
    .describe('A token must have each of these. Of a list, one value is enough.'),
});

const oauth = z
  .strictObject({
    issuer: address.describe('Exactly as in the "iss" claim of its tokens.'),
    audience: z.string().min(1).describe('What the "aud" claim must hold, usually the public address of /mcp.'),
    resource: address.optional().describe('The public address of /mcp. Default: the audience.'),
    jwksUrl: address.optional().describe("The address of the issuer's keys. Default: the one in its metadata."),
    scopes: z.array(scope).default([]).describe('Clients ask for these.'),
    requiredScopes: z
      .array(scope)
      .optional()
      .describe('A token must have these. Default: "scopes", without those that say nothing of access.'),
    callerClaim: z
      .string()
      .min(1)
      .default('sub')
      .describe('The claim that names the caller. Choose one that users cannot edit.'),
    views: z.array(claimsView).optional().describe('A token gets the first that fits, and is refused if none does.'),
    maxCallers: count
      .default(1000)
      .describe('Past this, idle callers give way. If there are none, a new one gets 429.'),
  })
  .refine(({ resource, audience }) => resource !== undefined || isAddress(audience), {
    path: ['resource'],
    message: 'Give the public address of /mcp here, since the audience is not an https:// address.',
  })
  .refine((config) => config.views !== undefined || requiredScopesOf(config).length > 0, {
    message:
      'must have "views" or "scopes", or anyone with an account at the issuer could use every tool. To allow that, write "views": [{ "claims": {} }]',
  });

/** These ask the issuer for a refresh token or for the user's details, and are granted to anyone. */
const LOGIN_SCOPES = ['offline_access', 'openid', 'profile', 'email'];

export function requiredScopesOf({
  scopes,
  requiredScopes,
}: {
  scopes: string[];
  requiredScopes?: string[];
}): string[] {
  return requiredScopes ?? scopes.filter((name) => !LOGIN_SCOPES.includes(name));
}

export const gatewaySchema = z.strictObject({
  clients: z.record(clientName, client).default({}).describe('Named tokens, each with its own view.'),
  oauth: oauth.optional().describe('Lets clients log in at an OAuth issuer, whose JWTs then open /mcp.'),
  allowedHosts: z.array(host).default([]).describe('Names that the gateway is reached by, beside loopback.'),
  allowedOrigins: z.array(origin).default([]).describe('Web pages that may call /mcp.'),
  drainDelayMs: z.int().min(0).max(25_000).default(0).describe('How long /readyz fails before the port closes.'),
  idleExitMs: z
    .int()
    .min(0)
    .default(60_000)
    .describe('How long a runtime that "serve --shared" started outlives its last client.'),
  limits: limits.prefault({}).describe('Rates and counts hold for each token.'),
});

export type GatewayConfig = z.output<typeof gatewaySchema>;
export type GatewayLimits = GatewayConfig['limits'];
export type GatewayOAuthConfig = z.output<typeof oauth>;
