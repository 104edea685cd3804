/** The words that every folder shares. Everything here but `Agent` survives `JSON.stringify`. */

export type AgentId = string;

/** The main conversation, or the program that owns the supervisor. */
export const ROOT: AgentId = "main";

export interface Usage {
  readonly input: number;
  readonly output: number;
  readonly cacheRead: number;
  readonly cacheWrite: number;
  /** Dollars. */
  readonly cost: number;
  /** Some of it ran on a model without prices, so `cost` is only a floor. */
  readonly unpriced?: boolean;
}

export const NO_USAGE: Usage = Object.freeze({ input: 0, output: 0, cacheRead: 0, cacheWrite: 0, cost: 0 });

export const tokensOf = (usage: Usage): number => usage.input + usage.output + usage.cacheRead + usage.cacheWrite;

export const addUsage = (a: Usage, b: Usage, sign: 1 | -1 = 1): Usage => ({
  input: a.input + sign * b.input,
  output: a.output + sign * b.output,
  cacheRead: a.cacheRead + sign * b.cacheRead,
  cacheWrite: a.cacheWrite + sign * b.cacheWrite,
  cost: a.cost + sign * b.cost,
  ...((a.unpriced || b.unpriced) && { unpriced: true }),
});

/** What one member's restart or end means for the rest of its group. */
export type Strategy = "one_for_one" | "one_for_all" | "rest_for_one" | "race";

export interface AgentSpec<Config = unknown> {
  prompt: string;
  name?: string;
  /** `provider/id`. */
  model?: string;
  /** A restart, a rate limit or a spent quota moves the agent one down this list. */
  fallbackModels?: string[];
  /** Dollars for the agent and its descendants. */
  budget?: number;
  timeoutSeconds?: number;
  maxTurns?: number;
  maxRestarts?: number;
  /** Earlier siblings that must be `done` first. Their results go to this agent instead of the parent. */
  after?: string[];
  /** Siblings of one group report together. */
  group?: string;
  /** The same for all members of a group. By default `one_for_one`. */
  strategy?: Strategy;
  /** A second spawn with this key by the same parent gives the first agent. */
  key?: string;
  /** Stays open for a person until it is handed back. */
  held?: boolean;
  /** Whatever else the runner needs. It is journaled, so it must be JSON. */
  config?: Config;
}

export type SettledStatus = "done" | "failed" | "stopped";
export type Status = "queued" | "running" | "waiting" | "idle" | "paused" | SettledStatus;

/** Why an agent is `queued` or `waiting`. `queue` is for its turn in a queue of the host's. */
export type WaitReason = "slot" | "inputs" | "children" | "answer" | "approval" | "restart" | "rate_limit" | "queue";

export const isLive = (status: Status): boolean => status === "queued" || status === "running" || status === "waiting";
export const isSettled = (status: Status): status is SettledStatus =>
  status === "done" || status === "failed" || status === "stopped";

/** Why an agent was stopped. `loop` comes from its runner, and the others from the supervisor. */
export type StopReason = "terminated" | "parent" | "budget" | "timeout" | "max_turns" | "dependency" | "group" | "loop";

/** The limits that an agent is warned of before they stop it. */
export type LimitName = "budget" | "time" | "turn";

/** An agent was told to wrap up. `used` is the share of the limit that was gone, which only falls if it is raised. */
export interface Warning {
  limit: LimitName;
  used: number;
}

/** A thrown error, as JSON. */
export interface ErrorRecord {
  name: string;
  message: string;
  code?: string | number;
  stack?: string;
  cause?: ErrorRecord;
}

/** What a model provider said when it failed a request, without the JSON around it. */
export interface ProviderError {
  status: number;
  message: string;
}

/** The cap that stopped an agent, as it was then. */
export interface ReachedCap {
  /** The setting that it comes from: an agent's `budget`, or a limit of the tree. */
  key: "budget" | "maxBudget" | "maxTokens";
  limit: number;
  /** The agent whose `budget` it is, or the root. */
  owner: AgentId;
}

/** How a run ended. A `transient` fault is worth a restart; a `fatal` one is not. */
export interface Exit<Value = unknown> {
  kind: "finished" | "handoff" | "interrupted" | "fatal" | "transient" | StopReason;
  /** Omitted: the latest output that it reported. */
  output?: string;
  /** With `finished`: the answer as JSON. */
  value?: Value;
  cause?: string;
  /** Set when `cause` is a provider's error body. */
  providerError?: ProviderError;
  error?: ErrorRecord;
  /** With `transient`: how long to wait before the restart, in place of the usual backoff. */
  retryAfterMs?: number;
  /** With `transient`: the runner gave the run up in good order. It goes on at once, and that is no restart. */
  isPlanned?: boolean;
  /** The class of a fault, for traces: an HTTP status or a word such as `stall`. */
  errorType?: string;
  /** With `budget`. */
  cap?: ReachedCap;
  /** With `terminated`: a person gave the order. */
  stoppedBy?: "person";
}

/** A binary file has no lines added or removed. */
export interface FileChange {
  path: string;
  added: number;
  removed: number;
}

/** What a runner has found out about an agent, kept with the agent. A host adds its own fields by `declare module`. */
export interface Facts {}

/** What some of a host's facts mean to the tree. A journal must be replayed with the rules that it was written with. */
export interface FactRules {
  /** Copied onto the agent's result. */
  inResult?: (keyof Facts)[];
  /** Cleared when the agent is continued. */
  perTask?: (keyof Facts)[];
  /** An agent with this fact changes its own copy of the files, so its changes are not counted among its ancestors'. */
  ownFiles?: keyof Facts;
}

/** What an agent is doing right now. Never journaled. */
export interface Progress {
  /** The command or file at hand. */
  activity?: string;
  output?: string;
  /** Tools in progress. While there are more of them than blocked calls, the agent keeps its run slot. */
  tools?: number;
  contextPercent?: number;
  /** Set while the runner has no place to run the agent yet: why not. Until it is "", the agent is `queued`. */
  delay?: string;
  /** Set while the run is past its last model request and finishes without one. A spent cap does not stop it. */
  stage?: string;
  /** The pause that it waits on. It counts only while the agent is waiting on `rate_limit`. */
  rateLimit?: { provider: string; until: number };
}

export interface Outcome<Value = unknown> {
  status: SettledStatus;
  reason: Exit["kind"];
  cause?: string;
  errorType?: string;
  /** Set when `cause` is a provider's error body. */
  providerError?: ProviderError;
  /** What the run threw. */
  error?: ErrorRecord;
  cap?: ReachedCap;
  stoppedBy?: "person";
  output: string;
  /** What the run returned, if that was a value. */
  value?: Value;
  /** Set when `output` is only a part: the file with all of it. */
  outputPath?: string;
  /** The limit that it was told to wrap up for, unless that limit was raised afterwards. */
  wrappedUp?: LimitName;
  /** The supervisor's own remarks for the parent. */
  notes?: string[];
  /** Overrides the changes that the runner reported. */
  files?: FileChange[];
  /** Results of descendants that the agent ended without reading. */
  unread?: Result[];
}

export interface Result<Value = unknown> extends Outcome<Value> {
  id: AgentId;
  name: string;
  /** The id of the letter that carries it. */
  letter: string;
  /** Descendants included. */
  usage: Usage;
  durationMs: number;
  files: FileChange[];
  /** What a person said to the agent. */
  steering: string[];
}

export type Author = "parent" | "person" | "supervisor";

/** What the supervisor tells an agent of its own accord. */
export type Notice =
  | { kind: "limitNear"; limit: LimitName }
  | { kind: "limitRaised"; limit: LimitName }
  /** A person took the agent away from its task, and has let it go again. */
  | { kind: "letGo" }
  /** `source` is done, and its result is kept for the paused agents that run after it. */
  | { kind: "inputKept"; source: Pick<Agent, "id" | "name">; paused: AgentSummary[] };

/** Enough of an agent to tell which one it is. The prompt may be only the start of the real one. */
export type AgentSummary = Pick<Agent, "id" | "name"> & { spec: Pick<AgentSpec, "prompt"> };

export interface Message {
  kind: "message";
  from: AgentId;
  author: Author;
  text: string;
  /** It waits for the end of the agent's turn. */
  followUp?: boolean;
  /** It joins a turn that happens anyway, and starts none. */
  quiet?: boolean;
  /** The fact that `text` states, if the supervisor itself wrote it. */
  notice?: Notice;
}

export type Letter = { id: string } & (
  | { kind: "result"; from: AgentId; result: Result }
  | { kind: "question"; from: AgentId; name: string; text: string }
  | Message
);

/** An agent's work from its spawn, or its latest continuation, to its result. It may take several runs. */
export interface CurrentTask {
  startedAt: number;
  runningMs: number;
  turns: number;
  restarts: number;
  /** The restarts that count against `maxRestarts`, and the value of `turns` at the latest. */
  recentRestarts: number;
  restartedAtTurn: number;
  /** The earliest time for its next run, if a runner asked for a delay. */
  notBefore?: number;
  /** How many of its fallback models it has used or passed over. */
  fallbacks: number;
  /** The limit that it has been told to wrap up for. */
  wrappedUp?: LimitName;
  /** It had been stopped for an earlier step, and waits for its inputs again since this agent was continued. */
  restartedFor?: AgentId;
  files: FileChange[];
  /** What its descendants changed, other than in their own copies of the files. */
  filesBelow: FileChange[];
  steering: string[];
}

/** An agent as the events so far describe it. Only the supervisor changes it. */
export interface Agent<Config = unknown> {
  id: AgentId;
  name: string;
  spec: AgentSpec<Config>;
  parent?: Agent<Config>;
  children: Agent<Config>[];
  depth: number;
  status: Status;
  on?: WaitReason;
  /** When the status last changed. */
  since: number;
  held: boolean;
  model?: string;
  budget?: number;
  own: Usage;
  total: Usage;
  currentTask: CurrentTask;
  progress: Progress;
  facts: Facts;
  /** The latest warning in its transcript, from an earlier task too, until it is told that the limit was raised. */
  warning?: Warning;
  /** Set while a stop is under way. */
  stopping?: Exit;
  /** The latest result, which stays while a continuation runs. */
  result?: Result;
  /** The ids of the letters that have carried its results. */
  letters: string[];
  /** The results of its `after` agents, fixed when it first runs. Unset until then. */
  inputs?: Result[];
  /** Unsettled siblings that run `after` it. */
  dependents: Agent<Config>[];
  unsettledBelow: number;
  /** Live descendants that no person holds. */
  liveBelow: number;
}

/** None while it is unsettled, though a continued agent still has its earlier `result`. */
export const currentResult = ({ status, result }: Agent): Result | undefined =>
  isSettled(status) ? result : undefined;

export interface Clock {
  now(): number;
  /** Returns the function that cancels it. */
  after(ms: number, callback: () => void): () => void;
  /** How long the process has been suspended in all, while a callback was pending. */
  sleptMs?(): number;
}
