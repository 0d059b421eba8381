import { z } from 'zod';

export const oauthSchema = z.strictObject({
  clientId: z.string().optional(),
  clientSecret: z.string().optional(),
  callbackPort: z.int().min(1).max(65_535).optional(),
  authServerMetadataUrl: z.string().optional(),
  scopes: z.string().optional(),
});

export type OAuthConfig = z.output<typeof oauthSchema>;
