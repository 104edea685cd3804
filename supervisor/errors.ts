/** Why the supervisor refused a command. For a limit, the code is the key of that limit. */
export type ErrorCode =
  | "maxDepth"
  | "maxCalls"
  | "maxBudget"
  | "maxTokens"
  /** The `budget` of the agent or of an ancestor is used up. */
  | "budget"
  | "invalid"
  /** The members of a group disagree on their strategy. */
  | "strategy"
  | "unknownAgent"
  /** The key has been used, by an agent that `keepSettled` has forgotten. */
  | "forgotten"
  /** The agent has settled, or is about to. */
  | "ended"
  | "mailboxFull"
  /** Another supervisor has the journal. */
  | "locked"
  /** The supervisor has been paused or disposed of. */
  | "closed";

/** A refused command. Nothing has changed. */
export class SupervisorError extends Error {
  override readonly name = "SupervisorError";
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string) {
    super(message);
    this.code = code;
  }
}

/** The key under which an answer carries the error that `serve` threw. JSON drops it, so it stays in this process. */
export const THROWN = Symbol("thrown");
