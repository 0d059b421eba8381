export type { AgentEvent, AgentOptions, AgentResult } from './agent/options.js';
export { runAgent } from './agent/run.js';
export type { Provider, ProviderCall, ProviderResult, ProviderTool } from './providers/types.js';
export { createToolset, type Toolset, type ToolsetOptions } from './toolset.js';
