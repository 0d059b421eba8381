import type { Credentials, CredentialsContext } from './port.js';

export function createCredentials({ server, target }: CredentialsContext): Credentials {
  const hasAuthorization = Object.keys(target.headers).some((name) => name.toLowerCase() === 'authorization');
  const refuse = async (): Promise<never> => {
    throw new Error(
      hasAuthorization
        ? `"${server}" refused the configured Authorization header.`
        : `"${server}" asks for credentials and offers no OAuth. Set an Authorization header in its entry.`,
    );
  };
  return {
    prepare: async () => {},
    headers: async () => target.headers,
    renew: async () => false,
    authenticate: refuse,
    login: refuse,
    logout: async () => {},
    close() {},
  };
}
