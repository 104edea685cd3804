/** What a root and a worker say to each other: the Runner messages, and the few around them. */
import type { Down, Start, Up } from "../domain.ts";
import type { Launch } from "../session/launch.ts";
import type { Span } from "../workspace/branch.ts";
import type { Checkpoint, Code } from "./transfer.ts";

/** The prefix of every key in Redis. */
export const PREFIX = "pi-agents";
/** It changes with this file, so that a worker never takes a job that it would misread. */
export const QUEUE = "runs-v2";

/** A job is one run of one agent, and its id is that run's epoch: a restart has other streams and another ref. */
export interface Ticket {
  /** How long either end bears the other's silence. */
  leaseMs: number;
}

export interface Assignment {
  type: "start";
  start: Start<Launch>;
  code: Code;
  /** What the root calls the agent's checkout, and the program that applies a branch. */
  paths: { checkout: string[]; apply: string };
}

/** Other agents' branches that the next message names. They are on the remote, beside the run's ref. */
export interface Branches {
  spans: Span[];
  /** What was last applied of them. */
  applied: Span[];
}

export type ToWorker = Down | Assignment | ({ type: "branches" } & Branches) | { type: "waiting"; isWaiting: boolean };

export type ToRoot = Up | { type: "claim"; worker: string; home: string } | ({ type: "checkpoint" } & Checkpoint);
