export * from './config/exports.js';
export type { CallEvent, Decision, RuntimeEvent, TransitionEvent } from './contract/events.js';
export type { ApprovalRequest, BuiltinTool, CallOptions, Hooks, RuntimeOptions } from './contract/options.js';
export type { CallError, CallOutcome, Delivery, ErrorCode, Outcome } from './contract/outcome.js';
export type { Cause, Registry, ServerStatus, State, ToolEntry } from './contract/registry.js';
export type { Runtime, View } from './contract/runtime.js';
export * from './gateway/exports.js';
export * from './model/exports.js';
export { createRuntime } from './runtime.js';
