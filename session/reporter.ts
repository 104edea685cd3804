import { isAbsolute, relative } from "node:path";
import type { AgentMessage, AgentToolResult } from "@earendil-works/pi-agent-core";
import type { AgentSession, AgentSessionEvent } from "@earendil-works/pi-coding-agent";
import type { FileChange, Progress } from "../domain.ts";
import { oneLine } from "../format.ts";
import { isInside } from "../system/paths.ts";
import type { Link } from "../supervisor/link.ts";
import { targetOf } from "./confinement/confinement.ts";
import type { Detail, Launch } from "./launch.ts";
import { watchVetting } from "./pi-private.ts";
import { textOf } from "./report.ts";

/** Streaming text and command output are reported at most this often. */
const INTERVAL_MS = 50;

interface Call {
  name: string;
  args: Record<string, unknown>;
  parent?: string;
}

/** Tells the supervisor what a session is doing: its activity, its latest words and the files that it changes. */
export class Reporter {
  readonly #link: Link<Launch>;
  readonly #session: AgentSession;
  readonly #calls = new Map<string, Call>();
  /** The newest unsent detail of the reply, and of each tool. */
  readonly #pending = new Map<string, Detail>();
  #timer?: NodeJS.Timeout;
  #said = "";
  #streaming?: AgentMessage;
  #isVetting = false;

  constructor(link: Link<Launch>, session: AgentSession) {
    this.#link = link;
    this.#session = session;
    session.subscribe((event) => this.observe(event));
    // pi announces a message's calls one by one as it vets them, and runs none until it has vetted all.
    watchVetting(session, (isVetting) => this.#setVetting(isVetting));
  }

  /** The agent's last text in this run, plus that of an unfinished reply. Undefined if the agent has said nothing. */
  get output(): string | undefined {
    return [this.#said, this.unfinished].filter(Boolean).join("\n\n") || undefined;
  }

  /** The text of a reply that is under way, or that broke off. */
  get unfinished(): string {
    return textOf(this.#streaming);
  }

  close(): void {
    clearTimeout(this.#timer);
  }

  observe(event: AgentSessionEvent): void {
    switch (event.type) {
      case "message_update":
        this.#streaming = event.message;
        return this.#later("reply", { kind: "reply", message: event.message });
      case "message_end":
        return this.#replied(event.message);
      case "tool_execution_start":
        this.#calls.set(event.toolCallId, {
          name: event.toolName,
          args: { ...(event.args as object) },
          parent: event.parentToolCallId,
        });
        return this.#report();
      case "tool_execution_update":
        return this.#later(event.toolCallId, {
          kind: "tool",
          callId: event.toolCallId,
          result: event.partialResult as AgentToolResult<unknown>,
        });
      case "tool_execution_end":
        return this.#ended(event.toolCallId, event.result as AgentToolResult<unknown>, event.isError);
      case "compaction_start":
        return this.#report({ activity: "compacting" });
      case "auto_retry_start":
        return this.#report({ activity: "retrying" });
      default:
    }
  }

  #replied(message: AgentMessage): void {
    if (message.role !== "assistant") return;
    this.#pending.delete("reply");
    const isWhole = message.stopReason === "stop" || message.stopReason === "toolUse";
    if (isWhole) this.#said = textOf(message) || this.#said;
    if (isWhole || textOf(message)) this.#streaming = isWhole ? undefined : message;
    const window = this.#session.model?.contextWindow;
    const context = isWhole && window ? { contextPercent: (100 * message.usage.totalTokens) / window } : {};
    this.#report({ ...context, ...(this.output && { output: this.output }) });
  }

  #ended(callId: string, { content, details }: AgentToolResult<unknown>, isError: boolean): void {
    const call = this.#calls.get(callId);
    this.#calls.delete(callId);
    this.#pending.delete(callId);
    const file = call && !isError ? changeOf(call, details, this.#link.start.config) : undefined;
    if (file) this.#link.send({ type: "changed", file });
    // pi stores the results of one message together, so one that ends early would not show until the last does.
    if (!call?.parent && this.#calls.size > 0) {
      this.#link.send({
        type: "detail",
        detail: { kind: "tool", callId, result: { content, details }, isError } satisfies Detail,
      });
    }
    this.#report();
  }

  #setVetting(isVetting: boolean): void {
    this.#isVetting = isVetting;
    if (this.#calls.size > 1) this.#report();
  }

  #later(key: string, detail: Detail): void {
    this.#pending.set(key, detail);
    this.#timer ??= setTimeout(() => this.#flush(), INTERVAL_MS);
  }

  #flush(): void {
    this.#timer = undefined;
    if (this.#pending.size === 0) return;
    for (const detail of this.#pending.values()) this.#link.send({ type: "detail", detail });
    const isReplying = this.#pending.has("reply");
    this.#pending.clear();
    if (isReplying) this.#report({ activity: wordFor(this.#streaming), ...(this.output && { output: this.output }) });
  }

  #report(progress: Progress = {}): void {
    const calls = [...this.#calls];
    // A script that only waits for the calls it made is not at work itself.
    const parents = new Set(calls.map(([, { parent }]) => parent));
    const working = calls.filter(([id]) => !parents.has(id));
    const newest = working.at(-1)?.[1];
    const tools = this.#isVetting ? 1 : working.length;
    const activity = newest ? activityOf(newest, this.#link.start.config.cwd) : "";
    this.#link.send({ type: "progress", progress: { activity, tools, ...progress } });
  }
}

/** A word for a reply that is streaming. Its latest words would mean little in a row, and never stand still. */
function wordFor(reply: AgentMessage | undefined): string {
  const part = reply?.role === "assistant" ? reply.content.at(-1) : undefined;
  return !part || part.type === "thinking" ? "thinking" : "writing";
}

function activityOf({ name, args }: Call, cwd: string): string {
  const { path } = args;
  const file = typeof path === "string" && isAbsolute(path) && isInside(cwd, path) ? relative(cwd, path) : path;
  const subject = [args.command, args.pattern, file, args.question, args.name, args.id].find(
    (value) => typeof value === "string",
  );
  return oneLine(`${name === "bash" ? "$" : name} ${subject ?? ""}`);
}

function changeOf(
  { name, args }: Call,
  details: unknown,
  { cwd, inherited, confinement }: Launch,
): FileChange | undefined {
  if ((name !== "edit" && name !== "write") || typeof args.path !== "string") return undefined;
  const absolute = targetOf(confinement, cwd, args.path);
  const path =
    !confinement && isInside(inherited.projectDir, absolute) ? relative(inherited.projectDir, absolute) : absolute;
  if (typeof args.content === "string") return { path, added: args.content.trimEnd().split("\n").length, removed: 0 };
  const diff = (details as { diff?: string } | undefined)?.diff ?? "";
  return { path, added: diff.match(/^\+/gm)?.length ?? 0, removed: diff.match(/^-/gm)?.length ?? 0 };
}
