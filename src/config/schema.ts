export interface RuntimeConfig {
  mcpServers?: Record<string, unknown>;
}
