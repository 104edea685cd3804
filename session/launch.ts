import type { AgentMessage, AgentToolResult, ThinkingLevel } from "@earendil-works/pi-agent-core";
import type { BuildSystemPromptOptions, ExtensionAPI, FileEntry, ToolInfo } from "@earendil-works/pi-coding-agent";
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
  /** The paths of the user's extensions, and the command-line flags meant for them. */
  extensions: string[];
  flags: [string, string | boolean][];
}

/** A tool that the child only declares. The host runs it, on the `tool` call. */
export interface HostTool extends Omit<ToolInfo, "sourceInfo" | "reachesTools"> {
  /** Drop the `null`, `""` and `[]` that models send for options they don't mean. */
  dropsFillers?: boolean;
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
  /** Loaded after the inherited ones. */
  extensions: string[];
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
  | { kind: "editor"; title: string; prefill?: string };

/** `confirm` is answered with a boolean, the others with text. Undefined is a refusal. */
export type DialogAnswer = string | boolean | undefined;

/** The host's word on a tool call. */
export interface Verdict {
  /** Set if the call is blocked. */
  reason?: string;
  /** What the person was asked about it. */
  answered: { dialog: Dialog; answer?: DialogAnswer }[];
}

/** The calls that a child makes, by name. */
export interface HostCalls {
  tool(args: { name: string; input: unknown; callId: string }): AgentToolResult<unknown>;
  /** Before each tool call, nested ones too. */
  vet(args: { name: string; input: unknown; callId: string }): Verdict;
  /** After the guards of a call that the person was asked about: waits for a run slot. */
  seat(args: null): void;
  /** Which of the tools that its added extensions brought it may have. */
  admit(names: string[]): string[];
  dialog(dialog: Dialog): DialogAnswer;
  notify(args: { message: string; level?: "info" | "warning" | "error" }): void;
  /** After a compaction: the reminder of its live agents, if it has any. */
  roster(args: null): string | undefined;
}

export type CallHost = <Name extends keyof HostCalls>(
  name: Name,
  args: Parameters<HostCalls[Name]>[0],
  signal?: AbortSignal,
) => Promise<ReturnType<HostCalls[Name]>>;
