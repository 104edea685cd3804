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

/** Why an agent is `queued` or `waiting`. */
export type WaitReason = "slot" | "inputs" | "children" | "answer" | "approval" | "restart" | "rate_limit";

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
  /** With `terminated`: a person gave the order. */
  stoppedBy?: "person";
}

/** A provider turned a request down. Time lifts a `rate_limit`, but not a spent `quota`. */
export interface Refusal {
  kind: "rate_limit" | "quota";
  cause: string;
  /** Set when `cause` is a provider's error body. */
  providerError?: ProviderError;
  /** How long the provider said to wait. */
  retryAfterMs?: number;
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

/** The fields of an agent that a compacted journal stores. The others follow from its place in the tree. */
export type AgentState<Config = unknown> = Omit<
  Agent<Config>,
  "id" | "parent" | "children" | "depth" | "progress" | "dependents" | "unsettledBelow" | "liveBelow"
>;

/** The events that the journal stores. The tree is a fold of them. */
export type StoredEvent<Config = unknown> = { id: AgentId; at: number } & (
  | { type: "spawned"; parent: AgentId; spec: AgentSpec<Config> }
  | { type: "status"; status: Exclude<Status, SettledStatus>; on?: WaitReason }
  | { type: "held"; held: boolean }
  | { type: "funded"; budget: number }
  | { type: "warned"; warning: Warning }
  /** It has been told that the limit of its warning was raised. */
  | { type: "raised" }
  | { type: "spent"; model?: string; usage: Usage; turn?: boolean }
  | { type: "changed"; file: FileChange }
  | { type: "noted"; facts: Facts }
  /**
   * With `isMove` the agent only left a model that refused it. With `alongWith` its group's strategy restarted it
   * along with that member. Neither counts against `maxRestarts`.
   */
  | { type: "restarted"; cause?: string; model?: string; isMove?: boolean; alongWith?: AgentId; notBefore?: number }
  /** The machine was suspended for this much of its running time. */
  | { type: "slept"; ms: number }
  /** It will settle this way once its run and its descendants have ended. */
  | { type: "stopping"; exit: Exit }
  | { type: "settled"; outcome: Outcome; to: AgentId; letter: string }
  | { type: "reopened"; restartedFor?: AgentId }
  | { type: "posted"; letter: Letter }
  | { type: "delivered"; letters: string[] }
  /** Its author took a message back unread. */
  | { type: "withdrawn"; letter: string }
  /** The call count starts over. `carried` is spend from before this tree that counts against its caps. */
  | { type: "renewed"; calls: number; carried?: Usage }
  /** Stands in a compacted journal for all of an agent's events. `spawned` is the number of the tree's newest id. */
  | {
      type: "restored";
      parent?: AgentId;
      state: AgentState<Config>;
      mail: Letter[];
      spilled: string[];
      isDependent: boolean;
      spawned: number;
    }
  /** Follows the `restored` events: the order in which the agents were delivered, and so will be forgotten. */
  | { type: "ordered"; delivered: AgentId[] }
);

export type PassingEvent = { id: AgentId; at: number } & (
  | { type: "progress"; progress: Progress }
  /** The runner's own data, passed on unread. */
  | { type: "detail"; detail: unknown }
  /** Mail is due: an idle owner should wake. */
  | { type: "mail" }
);

export type AgentEvent<Config = unknown> = StoredEvent<Config> | PassingEvent;

export interface Journal<Config = unknown> {
  /** An error is thrown on by the supervisor's constructor. */
  read(): Iterable<StoredEvent<Config>>;
  /** An error is reported, and the event is offered again before the next one. */
  append(event: StoredEvent<Config>): void;
  /** Replaces every event so far with these, all or nothing. Only a supervisor with `keepSettled` calls it. */
  compact?(events: StoredEvent<Config>[]): void;
}

export interface Clock {
  now(): number;
  /** Returns the function that cancels it. */
  after(ms: number, callback: () => void): () => void;
  /** How long the process has been suspended in all, while a callback was pending. */
  sleptMs?(): number;
}

export interface Start<Config = unknown> {
  id: AgentId;
  name: string;
  prompt: string;
  model?: string;
  config: Config;
  /** It has run before: go on from its transcript. */
  resume: boolean;
  /** Its model turns since it was spawned or last continued. */
  turns: number;
  held: boolean;
  inputs: Result[];
  /** What waits in its mailbox. After a crash its transcript may hold some of it already. */
  mail: Letter[];
}

/** A start of a prompt, which a provider may have cached. */
export interface Prefix {
  /** The same for the same text on the same model. */
  key: string;
  /** What the whole prompt uses if this much of it is read from the cache. */
  hit: Usage;
  /** When it was last sent, if the runner knows of a request that the supervisor may not have seen. */
  usedAt?: number;
}

/** How a request meets its provider's prompt cache. */
export interface CacheUse {
  /** Shortest first. The last is the whole prompt. */
  prefixes: Prefix[];
  /** How long an entry lasts after its last use, if the model declares that. */
  lifeMs?: number;
}

/** What a runner expects of a model request. */
export interface Estimate {
  model?: string;
  /** With nothing read from a cache. */
  prompt: Usage;
  reply: Usage;
  turn: boolean;
  cache?: CacheUse;
  /** It only keeps a cached prompt alive. It needs no run slot, and is refused at once if it is not worth making. */
  warming?: boolean;
}

/** From a runner to the supervisor. A message with a `request` number gets an answer with the same number. */
export type Up<Value = unknown> =
  | { type: "progress"; progress: Progress }
  | { type: "detail"; detail: unknown }
  | { type: "changed"; file: FileChange }
  | { type: "noted"; facts: Facts }
  /**
   * Between turns, `mail` answers at once. When `resting`, the agent has nothing more to do: `mail` comes once
   * there is some, and comes empty once the agent may exit.
   */
  | { type: "listen"; request: number; resting: boolean }
  /** Its transcript holds these letters. A run that exits `finished` has received all that it was sent. */
  | { type: "received"; letters: string[] }
  | { type: "returned"; letters: string[] }
  /** May I call the model? The answer is yes, later, or `stop`. `usage` ends the request. */
  | ({ type: "permit"; request: number } & Estimate)
  /** The estimated use so far, prompt included. It also shows that the stream is alive. */
  | { type: "streamed"; request: number; usage: Usage }
  /** A sign of life without content. With `patienceMs`, the request may be silent that long from now on. */
  | { type: "alive"; request: number; patienceMs?: number }
  /** The provider turned the request down. The answer is whether to send it again, or `stop`. */
  | { type: "refused"; request: number; refusal: Refusal }
  /** With `estimated`, the provider never gave its count of the reply. */
  | { type: "usage"; request?: number; model?: string; usage: Usage; failed?: boolean; estimated?: boolean }
  /** Tools and dialogs, answered by the supervisor's `serve` option. */
  | { type: "call"; request: number; name: string; args: unknown }
  | { type: "cancel"; request: number }
  | { type: "exit"; exit: Exit<Value> };

export type Down =
  | { type: "mail"; request: number; letters: Letter[]; held: boolean }
  | { type: "answer"; request: number; value?: unknown; error?: string }
  /** Break off this turn and rest. */
  | { type: "interrupt" }
  /** Exit now. A run that has not exited after a short grace is abandoned. */
  | { type: "stop" };

/** Starts one run of an agent, and returns where its messages go. Every run ends with one `exit`. */
export type Runner<Config = unknown, Value = unknown> = (
  start: Start<Config>,
  send: (message: Up<Value>) => void,
) => (message: Down) => void;
