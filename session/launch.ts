import type { AgentMessage, AgentToolCallOutcome, AgentToolResult, ThinkingLevel } from "@earendil-works/pi-agent-core";
import type {
  BuildSystemPromptOptions,
  ExtensionAPI,
  ExtensionUIContext,
  FileEntry,
  ToolCallEventResult,
  ToolDefinition,
  ToolInfo,
} from "@earendil-works/pi-coding-agent";
import type { Confinement } from "./confinement/confinement.ts";
import type { Contract } from "./contract.ts";
import type { CheckReport, DeliveryStep, Opening } from "./delivery.ts";

/** What a child session is given, and what it sends back. All of it is JSON, so it can cross to any runner. */

export type Settings = ReturnType<ExtensionAPI["getSettings"]>;

/** What all children of one main conversation take over from it. */
export interface Inheritance extends Pick<
  BuildSystemPromptOptions,
  "customPrompt" | "appendSystemPrompt" | "contextFiles" | "skills"
> {
  projectDir: string;
  trusted: boolean;
  hasUI: boolean;
  settings: Settings;
  /** The command-line flags that are meant for extensions. */
  flags: [string, string | boolean][];
}

/** A tool that the child only declares. The host runs it, on the `tool` call. */
export interface HostTool
  extends
    Omit<ToolInfo, "sourceInfo" | "reachesTools">,
    Pick<ToolDefinition, "promptSnippet" | "executionMode" | "constrainedSampling"> {
  /** The tool belongs to one of the main conversation's extensions, not to this package. */
  isBorrowed?: boolean;
  /** The tool's extension tidies the arguments before they are checked. */
  preparesArguments?: boolean;
  /** Drop the `null`, `""` and `[]` that models send for options they don't mean. */
  dropsFillers?: boolean;
}

/** Extensions to load only for their models: the `likely` ones, and `all` if these `providers` are still missing then. */
export interface ProviderSources {
  providers: string[];
  likely: string[];
  all: string[];
}

export interface Launch {
  cwd: string;
  thinking?: ThinkingLevel;
  /** Appended to the system prompt. */
  role: string;
  /** The role of a fork. It is sent with the task, so that the system prompt stays the parent's. */
  forkRole?: string;
  /** Every tool that the agent may have, host tools included. */
  tools: string[];
  /** The tools that are not declared to the model. The agent reaches them through scripts and tool search. */
  onDemand?: string[];
  hostTools: HostTool[];
  /** The names of the agent's skills. Undefined means all inherited skills. */
  skills?: string[];
  /** The paths of the extensions that the agent loads for itself. The user's others stay in the main conversation. */
  extensions: string[];
  /** For a subprocess whose model needs an extension's code. */
  providerSources?: ProviderSources;
  /** The events that the user's extensions handled when the agent started. */
  hooks: Hook[];
  /** The `git` in `tools` is this package's read-only tool, not an extension's. */
  readsGit?: boolean;
  /** The agent runs outside the host's process, so it asks the host for a lock before it changes a file. */
  locksFiles?: boolean;
  confinement?: Confinement;
  /** The main conversation's session id, by which providers find its prompt cache. */
  mainSessionId?: string;
  /** System prompt sections that the parent's extensions wrote and the child's cannot. */
  sections: Record<string, string>;
  contract?: Contract;
  /** The agent has a check or a landing, which a hand-back would skip. */
  mustDeliver?: boolean;
  inherited: Inheritance;
  /** The agent's transcript so far. */
  entries: FileEntry[];
}

/** The payload of a child's `detail` messages. */
export type Detail =
  /** New transcript entries. The host stores them; the child writes no file of its own. */
  | { kind: "entries"; entries: FileEntry[] }
  /** The reply that is streaming, so far. */
  | { kind: "reply"; message: AgentMessage }
  /** A running tool's output so far, or, with `isError`, its end. */
  | { kind: "tool"; callId: string; result: AgentToolResult<unknown>; isError?: boolean };

export const detailIn = (message: { type: string; detail?: unknown }): Detail | undefined =>
  message.type === "detail" ? (message.detail as Detail) : undefined;

export type Dialog =
  | { kind: "select"; title: string; options: string[] }
  | { kind: "confirm"; title: string; message: string }
  | { kind: "input"; title: string; placeholder?: string }
  | { kind: "editor"; title: string; prefill?: string }
  /** An extension's custom screen. `draw` is a function, so a screen from another process cannot be shown. */
  | { kind: "custom"; title: string; draw?: Parameters<ExtensionUIContext["custom"]>[0] };

/** `confirm` is answered with a boolean, `custom` with whatever its screen gives, the others with text. Undefined is a refusal. */
export type DialogAnswer = string | boolean | { value: unknown } | undefined;

/** The events at which an extension can filter what a model gets or says. */
export const FILTERS = [
  "context",
  "context_with_system",
  "before_provider_request",
  "before_provider_headers",
  "tool_result",
  "message_end",
] as const;

/** The events of an agent, besides `tool_call`, that the user's extensions hear. */
export const HOOKS = ["before_agent_start", ...FILTERS, "tool_execution_end"] as const;
export type Hook = (typeof HOOKS)[number];

/** What the user's extensions did besides answering. */
interface Effects {
  /** An extension called `ctx.abort()`. */
  aborts?: boolean;
}

export interface ToolRequest {
  name: string;
  input: unknown;
  callId: string;
}

/** The host's decision on a tool call. */
export interface Verdict extends Effects {
  /** Set if the call is blocked. */
  block?: ToolCallEventResult;
  /** The new input, if a guard has rewritten the call. */
  input?: object;
}

/** A borrowed tool has ended, or calls another tool, which the child runs as its own. */
export type ToolStep = ({ result: AgentToolResult<unknown> } & Effects) | { nested: ToolRequest };

/** The calls that a child makes, by name. */
export interface HostCalls {
  /** Runs one of this package's tools. */
  tool(args: ToolRequest): AgentToolResult<unknown>;
  /** Asks the guards about a tool call, nested calls included. They see it as a call of the tool `shownAs`. */
  vet(args: ToolRequest & { shownAs: string; parentCallId?: string; isCheck?: boolean }): Verdict;
  /** Which events the user's extensions handle now. */
  hooks(args: null): Hook[];
  /** Passes an event to the user's extensions. `value` is what a handler of that event would return. */
  hook(event: { type: Hook }): { value?: unknown } & Effects;
  prepare(args: Omit<ToolRequest, "callId">): unknown;
  /** Starts a borrowed tool. `marks` go into the environment of the processes that it starts. */
  borrow(args: ToolRequest & { marks?: NodeJS.ProcessEnv }): ToolStep;
  nextStep(callId: string): ToolStep;
  nestedEnded(args: { callId: string; outcome: AgentToolCallOutcome }): void;
  /** Answers once no other change of the file is under way, and keeps others out until `unlock`. */
  lock(args: { path: string; callId: string }): void;
  unlock(callId: string): void;
  /** Of the tools that the agent's own extensions registered, returns the names of those that it may use. */
  admit(tools: Pick<ToolInfo, "name" | "description">[]): string[];
  dialog(dialog: Dialog): DialogAnswer;
  notify(args: { message: string; level?: "info" | "warning" | "error" }): void;
  /** A later run of a worktree agent begins. */
  open(args: { hasMail: boolean }): Opening;
  /** The agent has given its final answer, after this many misses. */
  deliver(args: { misses: number }): DeliveryStep;
  checked(report: CheckReport): DeliveryStep;
  /** The reminder of the agent's live children to add after a compaction, if it has any. */
  roster(args: null): string | undefined;
  /** The user's setting as it is now. */
  cacheWarming(args: null): Settings["cacheWarming"];
}

export type CallHost = <Name extends keyof HostCalls>(
  name: Name,
  args: Parameters<HostCalls[Name]>[0],
  signal?: AbortSignal,
) => Promise<ReturnType<HostCalls[Name]>>;
