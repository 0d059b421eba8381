import {
  type AuthorizationServerMetadata,
  checkResourceAllowed,
  discoverAuthorizationServerMetadata,
  discoverOAuthProtectedResourceMetadata,
  extractWWWAuthenticateParams,
  IssuerMismatchError,
} from '@modelcontextprotocol/client';
import { z } from 'zod';
import type { Challenge, CredentialsContext, Fetch } from '../port.js';
import { PassingFailure, quote, Refusal } from './failures.js';
import { metadataSchema } from './records.js';
import { oauthFetch } from './requests.js';

const PROBE_TIMEOUT_MS = 15_000;

const fullMetadataSchema = metadataSchema.extend({
  registration_endpoint: z.string().optional(),
  scopes_supported: z.array(z.string()).optional(),
  code_challenge_methods_supported: z.array(z.string()).optional(),
  client_id_metadata_document_supported: z.boolean().optional(),
  authorization_response_iss_parameter_supported: z.boolean().optional().catch(undefined),
});

export interface Authority {
  metadata: z.output<typeof fullMetadataSchema> & AuthorizationServerMetadata;
  /** The resource indicator. */
  resource: string;
  /** What the server says that it needs. */
  scope?: string;
}

/** Finds the authorization server that stands for this server, and checks that each is who it should be. */
export async function discover(context: CredentialsContext, challenge?: Challenge): Promise<Authority> {
  const { url, oauth = {} } = context.target;
  const fetch = oauthFetch(context);
  const { origin, pathname } = new URL(url);
  const { resourceMetadataUrl, scope } = readChallenge(challenge);
  const described = await discoverOAuthProtectedResourceMetadata(url, { resourceMetadataUrl }, fetch).catch((error) =>
    error instanceof PassingFailure || error instanceof Refusal ? Promise.reject(error) : undefined,
  );
  if (described && !checkResourceAllowed({ requestedResource: url, configuredResource: described.resource })) {
    throw new Refusal(`The server's OAuth metadata is for another resource, ${quote(described.resource)}.`);
  }

  const offered = described?.authorization_servers ?? [];
  const isPinned = (issuer: string) => issuer.replace(/\/$/, '') === oauth.issuer?.replace(/\/$/, '');
  // Servers from before resource metadata are their own authorization server.
  const issuer = offered.find(isPinned) ?? offered[0] ?? oauth.issuer ?? `${origin}/`;
  const document = oauth.authServerMetadataUrl
    ? await readDocument(oauth.authServerMetadataUrl, fetch)
    : await findDocument(issuer, fetch);
  const metadata = fullMetadataSchema.safeParse(document).data;
  if (!metadata) {
    throw new Refusal(
      offered.length > 0 || oauth.issuer || oauth.authServerMetadataUrl
        ? `No usable OAuth metadata was found at ${quote(oauth.authServerMetadataUrl ?? issuer)}.`
        : 'The server offers no OAuth. If it takes a key, set it in the "headers" of its entry.',
    );
  }
  if (oauth.issuer && !isPinned(metadata.issuer)) {
    throw new Refusal(`The server names the issuer ${quote(metadata.issuer)}, but oauth.issuer is ${oauth.issuer}.`);
  }
  return {
    metadata,
    resource: described?.resource ?? origin + pathname.replace(/^\/$/, ''),
    scope: scope ?? (described?.scopes_supported?.join(' ') || undefined),
  };
}

/** The challenge that a request without a token meets, for a login that comes before any connection. */
export async function probe(
  { target, fetch }: CredentialsContext,
  sent: Record<string, string>,
): Promise<Challenge | undefined> {
  const body = target.type === 'sse' ? undefined : JSON.stringify({ jsonrpc: '2.0', id: 0, method: 'tools/list' });
  const response = await fetch(target.url, {
    method: body ? 'POST' : 'GET',
    headers: { ...sent, accept: 'application/json, text/event-stream', 'content-type': 'application/json' },
    body,
    redirect: 'manual',
    signal: AbortSignal.timeout(PROBE_TIMEOUT_MS),
  }).catch(() => undefined);
  await response?.body?.cancel();
  if (response?.status !== 401) return undefined;
  return { status: 401, header: response.headers.get('www-authenticate') ?? undefined, sent };
}

export function readChallenge(challenge: Challenge | undefined): { resourceMetadataUrl?: URL; scope?: string } {
  // The SDK reads only a header that begins with the Bearer challenge.
  const bearer = challenge?.header?.match(/(?:^|,\s*)(Bearer .*)/i)?.[1] ?? '';
  return extractWWWAuthenticateParams(new Response(null, { headers: { 'www-authenticate': bearer } }));
}

/** The document as it was sent: the SDK drops `revocation_endpoint` from an OpenID one. */
async function findDocument(issuer: string, fetch: Fetch): Promise<unknown> {
  let last: Response | undefined;
  const fetchFn: Fetch = async (url, init) => {
    last = await fetch(url, init);
    return last.clone();
  };
  try {
    return (await discoverAuthorizationServerMetadata(issuer, { fetchFn })) && (await last?.json());
  } catch (error) {
    if (error instanceof IssuerMismatchError) throw new Refusal(quote(error.message));
    if (error instanceof PassingFailure || error instanceof Refusal) throw error;
    return undefined;
  }
}

async function readDocument(url: string, fetch: Fetch): Promise<unknown> {
  if (!URL.canParse(url)) throw new Refusal(`oauth.authServerMetadataUrl is not a URL: ${url}`);
  return (await fetch(url)).json().catch(() => undefined);
}
