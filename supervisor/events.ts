/** What happens to agents, and the journal that stores it. docs/storage.md gives the stored format. */
import type {
  Agent,
  AgentId,
  AgentSpec,
  Exit,
  Facts,
  FileChange,
  Letter,
  Outcome,
  Progress,
  SettledStatus,
  Status,
  Usage,
  WaitReason,
  Warning,
} from "../domain.ts";

/** The fields of an agent that a compacted journal stores. The others follow from its place in the tree. */
export type AgentState<Config = unknown> = Omit<
  Agent<Config>,
  "id" | "parent" | "children" | "depth" | "progress" | "dependents" | "unsettledBelow" | "liveBelow"
>;

/** What a request is charged if it never reports its usage. */
export interface Charge {
  model?: string;
  usage: Usage;
}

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
  /** Its requests that are with a provider. Only the journal gets this event, and only while a cap applies. */
  | { type: "underway"; requests: Charge[] }
  | { type: "changed"; file: FileChange }
  | { type: "noted"; facts: Facts }
  /**
   * With `isMove` the agent only left a model that refused it. With `alongWith` its group's strategy restarted it
   * along with that member. Neither counts against `maxRestarts`.
   */
  | { type: "restarted"; cause?: string; model?: string; isMove?: boolean; alongWith?: AgentId; notBefore?: number }
  /** A person chose another model for it. */
  | { type: "switched"; model: string }
  /** The machine was suspended for this much of its running time. */
  | { type: "slept"; ms: number }
  /** It will settle this way once its run and its descendants have ended. */
  | { type: "stopping"; exit: Exit }
  | { type: "settled"; outcome: Outcome; to: AgentId; letter: string }
  /** With `isFree`, it counts as no call. */
  | { type: "reopened"; restartedFor?: AgentId; isFree?: boolean }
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
      /** The keys of its children that have been forgotten. */
      forgottenKeys?: string[];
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
