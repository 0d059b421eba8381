import { z } from 'zod';

export const gatewaySchema = z.strictObject({});

export type GatewayConfig = z.output<typeof gatewaySchema>;
