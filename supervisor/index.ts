/** The library's entry. docs/library.md is its manual. */
export type {
  AgentEvent,
  Clock,
  Down,
  ErrorRecord,
  Exit,
  Journal,
  Letter,
  Notice,
  Outcome,
  Refusal,
  Result,
  Runner,
  Start,
  Status,
  StoredEvent,
  Strategy,
  Up,
  Usage,
} from "../domain.ts";
export { NO_USAGE, ROOT } from "../domain.ts";
export { type Ending, type Link, type RunnerOptions, defineRunner } from "./define-runner.ts";
export { type ErrorCode, SupervisorError } from "./errors.ts";
export type { AgentHandle, AgentView as Agent } from "./handle.ts";
export { type Spec as AgentSpec, Supervisor, type SupervisorOptions, type WaitOptions } from "./library.ts";
export type { Limits } from "./limits.ts";
export type { Permit } from "./link.ts";
export type { Snapshot } from "./snapshot.ts";
