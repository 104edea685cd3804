/** What a root and a worker say to each other: the Runner messages, and the few around them. */
import type { Down, Start, Up } from "../supervisor/runner.ts";
import type { Delta } from "../session/deltas.ts";
import type { Launch } from "../session/launch.ts";
import type { Applied } from "../workspace/apply.ts";
import type { Span } from "../workspace/branch.ts";
import type { Checkpoint, Code } from "./transfer.ts";

/** The prefix of every key in Redis. */
export const PREFIX = "pi-agents";
/** Raise the version whenever this protocol changes, so that a worker never takes a job that it would misread. */
export const QUEUE = "runs-v4";

/** A job's data. A job is one run of one agent: a restart gets a new job id, and with it new streams and a new ref. */
export interface Ticket {
  /** How long either end waits on a silent peer before giving up. */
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
  /** The commit of each branch that was last applied. */
  applied: Span[];
}

/** The root has moved the run's ref, and the agent's files are to follow. */
export type Files = Pick<Code, "base" | "tip" | "snapshot">;

/** A child's work is to land in the agent's files. With `tip`, only if those are still that commit's. */
export interface ApplyOrder {
  type: "apply";
  id: string;
  branch: string;
  tip?: string;
}

export type ToWorker =
  | Down
  | Assignment
  | ApplyOrder
  | ({ type: "branches" } & Branches)
  | ({ type: "files" } & Files)
  | { type: "waiting"; isWaiting: boolean };

export type ToRoot =
  | Up
  | Delta
  | { type: "claim"; worker: string; home: string }
  | ({ type: "checkpoint" } & Checkpoint)
  | { type: "applied"; id: string; result: Applied | { error: string } };
