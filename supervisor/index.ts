/** The library's entry. docs/library.md is its manual. */
export type {
  Agent,
  AgentEvent,
  AgentSpec,
  Clock,
  Down,
  Exit,
  Journal,
  Letter,
  Outcome,
  Refusal,
  Result,
  Runner,
  Start,
  Status,
  StoredEvent,
  Up,
  Usage,
} from "../domain.ts";
export { NO_USAGE, ROOT } from "../domain.ts";
export type { Limits } from "./limits.ts";
export { type Link, type Permit, defineRunner } from "./link.ts";
export type { Snapshot } from "./snapshot.ts";
export { Supervisor, type SupervisorOptions } from "./supervisor.ts";
export type { WaitOptions } from "./waits.ts";
