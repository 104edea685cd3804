import type { Extension, ExtensionContext, ToolCallEventResult, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { EDITING_TOOLS, FILE_TOOLS } from "../../presets/tool-names.ts";
import { GUARD_BLOCKED, GUARD_UNANSWERED } from "../../prompts/policy.ts";
import { quote } from "../../workspace/command.ts";
import { type Version, noteVersion } from "../../workspace/versions.ts";
import { confinedCommand, isShell, redirect, targetOf } from "../confinement/confinement.ts";
import { type DialogTarget, subjectOf } from "../dialogs.ts";
import { GIT_TOOL, gitCommand, gitScript } from "./git.ts";
import { replaceFields } from "../hook-relay.ts";
import type { CallHost, Launch } from "../launch.ts";
import { blankExtension, handle } from "../pi-private.ts";

/** Whether pi has a tool of this name that an extension may replace, and bind to the directory that pi started in. */
export const isReplaceable = (tool: string): boolean => isShell(tool) || FILE_TOOLS.includes(tool);

/** Resolves the `path` argument of one of pi's file tools, which drop a leading `@`. */
export const fileOf = (confinement: Launch["confinement"], cwd: string, path: unknown = "."): string =>
  targetOf(confinement, cwd, String(path).replace(/^@/, "") || ".");

/** Blocks a call whose guard's screen went unanswered. One follows each extension, so no later dialog can undo that. */
export function screenCheck(dialogs: DialogTarget): Extension {
  const check = blankExtension("<agent-tree-screen>");
  handle(check, "tool_call", () => (dialogs.isUnanswered ? { block: true, reason: GUARD_UNANSWERED } : undefined));
  return check;
}

/** A call as the guards see it. */
interface Shown {
  toolName: string;
  input: Record<string, unknown>;
}

interface CallEvent extends Shown {
  toolCallId: string;
  parentToolCallId?: string;
}

export interface ToolCallParts {
  launch: Launch;
  call: CallHost;
  /** Where the dialogs of the agent's own extensions go. */
  dialogs: DialogTarget;
  /** The definition that an extension has put in place of one of pi's, if any. */
  replacementOf(tool: string): ToolDefinition | undefined;
}

/** Routes a tool call: redirects it into the agent's worktree, then passes it to the agent's guards and the user's. */
export class ToolCalls {
  readonly #parts: ToolCallParts;
  readonly #gitCalls = new Set<string>();
  /** The checks that are yet to be vetted. A check runs between turns, so it brings its own signal. */
  readonly #checks = new Map<string, AbortSignal>();
  /** What the guards saw of calls that run in another form, so that result filters are shown the same. */
  readonly #shown = new Map<string, Shown>();

  /** `first` comes before the agent's own extensions, and `last` after them. All handlers of an event share its object. */
  constructor(first: Extension, last: Extension, parts: ToolCallParts) {
    this.#parts = parts;
    handle<CallEvent>(first, "tool_call", (event) => this.#present(event));
    handle<CallEvent>(last, "tool_call", (event, ctx) => this.#vet(event, ctx));
    handle<CallEvent>(first, "tool_result", (event) => {
      Object.assign(event, this.#shown.get(event.toolCallId));
      this.#shown.delete(event.toolCallId);
      this.#noteVersion(event, "tool");
    });
  }

  get replacedBash(): ToolDefinition | undefined {
    return this.#parts.replacementOf("bash");
  }

  expectCheck(callId: string, signal: AbortSignal): void {
    this.#checks.set(callId, signal);
  }

  /** The `git` tool. It runs the command, as the guards left it, in the agent's shell. */
  gitTool(ownBash: ToolDefinition): ToolDefinition {
    return {
      ...GIT_TOOL,
      execute: async (callId, _args, ...rest) => {
        const input = { command: gitScript(String(this.#shown.get(callId)?.input.command)) };
        const replacement = this.replacedBash;
        if (replacement) await this.#relocate({ toolName: "bash", input });
        return (replacement ?? ownBash).execute(callId, input, ...rest);
      },
    };
  }

  #present(event: CallEvent): ToolCallEventResult | undefined {
    const { launch, dialogs } = this.#parts;
    if (launch.readsGit && event.toolName === "git") {
      Object.assign(event, { toolName: "bash", input: { command: gitCommand(event.input.args as string[]) } });
      this.#gitCalls.add(event.toolCallId);
    }
    dialogs.subject = subjectOf(event.toolName, event.input);
    dialogs.isUnanswered = false;
    return this.#redirect(event);
  }

  async #vet(event: CallEvent, ctx: ExtensionContext): Promise<ToolCallEventResult | undefined> {
    const { call } = this.#parts;
    const { toolName, input, toolCallId: callId, parentToolCallId: parentCallId } = event;
    const isGit = this.#gitCalls.delete(callId);
    const request = { name: isGit ? "git" : toolName, shownAs: toolName, input, callId, parentCallId };
    const check = this.#checks.get(callId);
    const isCheck = this.#checks.delete(callId);
    const verdict = await call("vet", { ...request, isCheck }, check ?? ctx.signal);
    // A check has no turn that a guard could abort.
    if (verdict.aborts && isCheck) return verdict.block ?? { block: true, reason: GUARD_BLOCKED };
    if (verdict.aborts) ctx.abort();
    if (verdict.input) replaceFields(input, verdict.input);
    // A guard may have rewritten the call to name the user's checkout.
    const block = verdict.block ?? this.#redirect(event);
    if (block) return block;
    this.#noteVersion(event, "command");
    const isReplaced = isReplaceable(toolName) && this.#parts.replacementOf(toolName) !== undefined;
    if (isGit || isReplaced) this.#shown.set(callId, { toolName, input: { ...input } });
    if (isReplaced && !isGit) await this.#relocate(event);
    return undefined;
  }

  #noteVersion({ toolName, input }: Shown, by: Version["by"]): void {
    const { confinement, cwd } = this.#parts.launch;
    if (confinement && EDITING_TOOLS.includes(toolName))
      noteVersion(confinement.dir, fileOf(confinement, cwd, input.path), by);
  }

  #redirect({ toolName, input }: Shown): ToolCallEventResult | undefined {
    const { confinement, cwd } = this.#parts.launch;
    const reason = confinement && redirect(confinement, cwd, toolName, input);
    return reason ? { block: true, reason } : undefined;
  }

  /** Makes the input of a replaced tool mean the agent's directory, whichever directory the tool is bound to. */
  async #relocate({ toolName, input }: Shown): Promise<void> {
    const { confinement, cwd, inherited } = this.#parts.launch;
    if (cwd === inherited.projectDir && !confinement) return;
    const { command, path } = input;
    if (!isShell(toolName)) {
      input.path = fileOf(confinement, cwd, path);
    } else if (toolName === "powershell") {
      input.command = `Set-Location -ErrorAction Stop -LiteralPath '${cwd.replaceAll("'", "''")}'\n${String(command)}`;
    } else {
      const confined = confinement ? await confinedCommand(confinement, String(command)) : String(command);
      // A subshell, since the tool may keep one shell for the main conversation and all agents.
      input.command = `(cd ${quote(cwd)} || exit\n${confined}\n)`;
    }
  }
}
