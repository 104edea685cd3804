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
  /** It belongs to one of the main conversation's extensions, and not to this package. */
  isBorrowed?: boolean;
  /** Its extension tidies the arguments before they are checked. */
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
  /** Set for a fork, which is told this with its task. */
  forkRole?: string;
  /** Every tool that it may have, host tools included. */
  tools: string[];
  /** Those of them that are not declared to the model: scripts and searches reach them. */
  onDemand?: string[];
  hostTools: HostTool[];
  /** Undefined: all that are inherited. */
  skills?: string[];
  /** The paths of the extensions that it loads for itself. The user's others stay in the main conversation. */
  extensions: string[];
  /** For a subprocess whose model needs an extension's code. */
  providerSources?: ProviderSources;
  /** The events that the user's extensions handle, as of its start. */
  hooks: Hook[];
  /** `git` among its tools is the reading tool of this package. */
  readsGit?: boolean;
  /** It runs outside the host's process, so it asks the host for its turn at a file. */
  locksFiles?: boolean;
  confinement?: Confinement;
  /** The main conversation's session id, by which providers find its prompt cache. */
  mainSessionId?: string;
  /** System prompt sections that the parent's extensions wrote and the child's cannot. */
  sections: Record<string, string>;
  contract?: Contract;
  inherited: Inheritance;
  /** Its transcript so far. */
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
  /** An extension's own screen. `draw` is no JSON, so one from another process cannot be shown. */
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
  /** One of them called `ctx.abort()`. */
  aborts?: boolean;
}

export interface ToolRequest {
  name: string;
  input: unknown;
  callId: string;
}

/** The host's word on a tool call. */
export interface Verdict extends Effects {
  /** Set if the call is blocked. */
  block?: ToolCallEventResult;
  /** Set if a guard has rewritten it. */
  input?: object;
}

/** A borrowed tool has ended, or calls another tool, which the child runs as its own. */
export type ToolStep = ({ result: AgentToolResult<unknown> } & Effects) | { nested: ToolRequest };

/** The calls that a child makes, by name. */
export interface HostCalls {
  /** Runs one of this package's tools. */
  tool(args: ToolRequest): AgentToolResult<unknown>;
  /** Before each tool call, nested ones too. Guards see it as a call of `shownAs`. */
  vet(args: ToolRequest & { shownAs: string; parentCallId?: string }): Verdict;
  /** Which events the user's extensions handle now. */
  hooks(args: null): Hook[];
  /** Puts an event to them. `value` is what a handler of that event would return. */
  hook(event: { type: Hook }): { value?: unknown } & Effects;
  prepare(args: Omit<ToolRequest, "callId">): unknown;
  /** Starts a borrowed tool. `marks` go into the environment of the processes that it starts. */
  borrow(args: ToolRequest & { marks?: NodeJS.ProcessEnv }): ToolStep;
  nextStep(callId: string): ToolStep;
  nestedEnded(args: { callId: string; outcome: AgentToolCallOutcome }): void;
  /** Answers once no other change of the file is under way, and keeps others out until `unlock`. */
  lock(args: { path: string; callId: string }): void;
  unlock(callId: string): void;
  /** Which of the tools that its own extensions brought it may have. */
  admit(tools: Pick<ToolInfo, "name" | "description">[]): string[];
  dialog(dialog: Dialog): DialogAnswer;
  notify(args: { message: string; level?: "info" | "warning" | "error" }): void;
  /** After a compaction: the reminder of its live agents, if it has any. */
  roster(args: null): string | undefined;
  /** The user's setting as it is now. */
  cacheWarming(args: null): Settings["cacheWarming"];
}

export type CallHost = <Name extends keyof HostCalls>(
  name: Name,
  args: Parameters<HostCalls[Name]>[0],
  signal?: AbortSignal,
) => Promise<ReturnType<HostCalls[Name]>>;
