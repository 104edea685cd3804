/** The library's entry. docs/library.md is its manual. */
export type { Clock, ErrorRecord, Exit, Letter, Notice, Outcome, Result, Status, Strategy, Usage } from "../domain.ts";
export type { AgentEvent, Journal, StoredEvent } from "./events.ts";
export type { Down, Refusal, Runner, Start, Up } from "./runner.ts";
export { NO_USAGE, ROOT } from "../domain.ts";
export { type Ending, type Link, type RunnerOptions, defineRunner } from "./define-runner.ts";
export { type ErrorCode, SupervisorError } from "./errors.ts";
export type { AgentHandle, AgentView as Agent } from "./handle.ts";
export { type Spec as AgentSpec, Supervisor, type SupervisorOptions, type WaitOptions } from "./library.ts";
export type { Limits } from "./limits.ts";
export type { Permit } from "./link.ts";
export type { Snapshot } from "./snapshot.ts";
