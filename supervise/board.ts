import type { AgentMessage } from "@earendil-works/pi-agent-core";
import type { Theme } from "@earendil-works/pi-coding-agent";
import type { TUI } from "@earendil-works/pi-tui";
import { type Result, isSettled } from "../domain.ts";
import type { AgentEvent } from "../supervisor/events.ts";
import { descendantsOf } from "../format.ts";
import type { TreeAgent } from "../host/config.ts";
import type { Approval } from "../host/run/dialogs.ts";
import type { Services } from "../host/services.ts";
import type { TreeState } from "../host/state.ts";
import type { ShellRun } from "../session/cues.ts";
import { lineage } from "../supervisor/tree.ts";
import { Branches } from "./branches.ts";
import { FanOuts } from "./fan-outs.ts";

/** A view reads `state`, acts through `commands`, and reaches pi through `connection`. */
export type ViewServices = Pick<Services, "state" | "commands" | "connection" | "models">;

/** The first line in view: a block of the transcript, and a line of that block. */
export interface Anchor {
  block: number;
  line: number;
}

/** Where the person has been. This memory lasts as long as the host, so it survives `/reload`. */
class Memory {
  readonly drafts = new Map<TreeAgent, string>();
  /** The scroll position. Unset while the view follows the end of the transcript. */
  readonly anchors = new Map<TreeAgent, Anchor>();
  readonly folded = new Set<TreeAgent>();
  readonly seen = new WeakSet<Result>();
  lastViewed?: TreeAgent;
  hidesEnded = false;
}

const MEMORIES = Symbol.for("pi-supervisor-tree.views");
const memories = ((globalThis as Record<symbol, unknown>)[MEMORIES] ??= new WeakMap()) as WeakMap<TreeState, Memory>;

const MISHAPS = new Set<Result["reason"]>(["budget", "timeout", "max_turns", "loop"]);

/** What every view draws from: the host's services, and the little that only views need to know. */
export class Board implements ViewServices {
  readonly state: TreeState;
  readonly commands: Services["commands"];
  readonly connection: Services["connection"];
  readonly models: Services["models"];
  readonly tui: TUI;
  readonly theme: Theme;
  readonly memory: Memory;
  readonly branches = new Branches(() => this.#revise());
  /** Goes up when cards that are already drawn have something new to say. */
  revision = 0;
  /** Goes up when an agent's state changes. */
  changes = 0;
  /** The agents whose work the person is landing, or has lined up to land. */
  readonly landing = new Set<TreeAgent>();
  /** The files in which an agent's work was last found to conflict with the checkout. */
  readonly conflicts = new Map<TreeAgent, string[]>();
  readonly fanOuts = new FanOuts();
  /** Each agent's `!command` while it runs, and a `!!command` until the person types something else. */
  readonly shells = new Map<TreeAgent, { run: ShellRun; isPrivate: boolean; cancel?: () => void }>();
  readonly #writers = new Map<string, Set<TreeAgent>>();
  readonly #failed = new Set<TreeAgent>();

  constructor({ state, commands, connection, models }: ViewServices, tui: TUI, theme: Theme) {
    this.state = state;
    this.commands = commands;
    this.connection = connection;
    this.models = models;
    this.tui = tui;
    this.theme = theme;
    this.memory = memories.get(state) ?? new Memory();
    memories.set(state, this.memory);
    for (const agent of descendantsOf(state.root)) {
      for (const { path } of agent.currentTask.files) this.#wrote(agent, path);
      if (agent.since >= performance.timeOrigin) this.#noteEnding(agent);
    }
  }

  observe(event: AgentEvent): void {
    const agent = this.state.agents.tree.get(event.id);
    if (!agent) return;
    if (event.type !== "progress" && event.type !== "detail") this.changes++;
    if (event.type === "changed") this.#wrote(agent, event.file.path);
    else if (event.type === "reopened") {
      this.#failed.delete(agent);
      this.conflicts.delete(agent);
    } else if (event.type === "settled") {
      this.#noteEnding(agent);
      if (agent.facts.worktree) this.branches.recheck(agent.facts.worktree);
    }
  }

  /** Takes a message of the main conversation, whole or still streaming. `isLast` marks its final form. */
  noteMessage(message: AgentMessage, isLast = false): void {
    const hasChanged = this.fanOuts.note(message);
    // The last call of a fan-out has its name only once the message is whole.
    const isWhole =
      isLast &&
      message.role === "assistant" &&
      message.content.some((part) => part.type === "toolCall" && this.fanOuts.of(part.id));
    if (hasChanged || isWhole) this.#revise();
  }

  /** Agents that failed or ran into a limit, and that the person has not looked at since. */
  get unseen(): TreeAgent[] {
    return [...this.#failed].filter(({ result }) => result && !this.memory.seen.has(result));
  }

  get paused(): TreeAgent[] {
    return [...this.state.agents.tree.unsettled].filter(({ status }) => status === "paused");
  }

  see({ result }: TreeAgent): void {
    if (result) this.memory.seen.add(result);
  }

  approvalOf(agent: TreeAgent): Approval | undefined {
    return this.state.approvals.pending.find((approval) => approval.agent === agent);
  }

  /** Undefined for a card that a forked session was copied with: the result's id may be another agent's now. */
  authorOf({ id, letter }: Result): TreeAgent | undefined {
    const agent = this.state.agents.tree.get(id);
    return agent?.letters.includes(letter) ? agent : undefined;
  }

  otherWriters(agent: TreeAgent, path: string): TreeAgent[] {
    const writers = [...(this.#writers.get(path) ?? [])];
    // A result also lists what the agent's descendants wrote, and one of those is then the file's author.
    const author = writers.includes(agent) ? agent : writers.find((writer) => lineage(writer).includes(agent));
    return writers.filter((writer) => writer !== author);
  }

  #noteEnding(agent: TreeAgent): void {
    const { status, result } = agent;
    if (isSettled(status) && result && (status === "failed" || MISHAPS.has(result.reason))) this.#failed.add(agent);
  }

  #wrote(agent: TreeAgent, path: string): void {
    const writers = this.#writers.get(path) ?? new Set();
    if (writers.has(agent)) return;
    this.#writers.set(path, writers.add(agent));
    if (writers.size > 1) this.#revise();
  }

  #revise(): void {
    this.revision++;
    this.tui.requestRender();
  }
}
