import type { ThemeColor } from "@earendil-works/pi-coding-agent";
import { type Result, type Status, isLive, isSettled } from "../domain.ts";
import { formatDuration, formatRateLimit, formatState, oneLine, splitModelName } from "../format.ts";
import type { TreeAgent } from "../host/config.ts";
import type { Approval } from "../host/run/dialogs.ts";
import { LATER } from "../prompts/agent.ts";
import type { Board } from "./board.ts";
import { withFacts } from "./old-results.ts";
import { dotted, marked, namesOf } from "./text.ts";

/** How an agent is put into words, the same in every view. */

export interface Look {
  glyph: string;
  word: string;
  color: ThemeColor;
}

export const LOOKS = {
  asking: { glyph: "?", word: "needs you", color: "warning" },
  running: { glyph: "●", word: "running", color: "accent" },
  verifying: { glyph: "●", word: "verifying", color: "accent" },
  landing: { glyph: "●", word: "landing", color: "accent" },
  waiting: { glyph: "◌", word: "waiting", color: "muted" },
  limited: { glyph: "◌", word: "rate-limited", color: "warning" },
  queued: { glyph: "○", word: "queued", color: "muted" },
  idle: { glyph: "◆", word: "yours", color: "accent" },
  paused: { glyph: "‖", word: "paused", color: "warning" },
  done: { glyph: "✓", word: "done", color: "success" },
  failed: { glyph: "✗", word: "failed", color: "error" },
  stopped: { glyph: "■", word: "stopped", color: "muted" },
} satisfies Record<Status | "asking" | "limited" | "verifying" | "landing", Look>;

export function lookOf(board: Board, agent: TreeAgent): Look {
  if (board.approvalOf(agent)) return LOOKS.asking;
  const { stage } = agent.progress;
  if (agent.on === "queue" || (isSettled(agent.status) && board.landing.has(agent))) return LOOKS.landing;
  if (agent.status === "running" && (stage === "verifying" || stage === "landing")) return LOOKS[stage];
  if (agent.on === "rate_limit") return LOOKS.limited;
  return LOOKS[agent.progress.delay ? "queued" : agent.status];
}

/** The look's word, with how many agents the agent waits on. */
export function stateOf(board: Board, agent: TreeAgent): string {
  const look = lookOf(board, agent);
  const awaited = look === LOOKS.waiting && agent.on === "children" ? agent.unsettledBelow : 0;
  return awaited > 0 ? `waiting on ${awaited}` : look.word;
}

const ENDINGS: Partial<Record<Result["reason"], string>> = {
  budget: "out of budget",
  timeout: "out of time",
  max_turns: "out of turns",
  loop: "stuck in a loop",
  parent: "its parent ended",
  interrupted: "interrupted",
  handoff: "handed off",
};

/** Why the agent ended, in one line. */
export function causeOf(result: Result): string {
  const { cause, reason, stoppedBy, providerError } = withFacts(result);
  if (stoppedBy === "person") return "by you";
  if (providerError) return oneLine(`${providerError.status} ${providerError.message}`, 400);
  return oneLine(cause ?? ENDINGS[reason] ?? "", 400);
}

/** The whole cause. That a person stopped the agent is worded for the model there, and not shown. */
export const wholeCauseOf = (result: Result): string =>
  withFacts(result).stoppedBy === "person" ? causeOf(result) : (result.cause ?? "");

/** An answer's parts. The mark between them is for the model that reads the answer. */
export const partsOf = (output: string): string[] => output.split(`\n\n${LATER}\n\n`);

export const questionOf = ({ dialog }: Approval): string =>
  marked(dialog.kind === "confirm" ? `${dialog.title}\n${dialog.message}` : dialog.title);

const sourcesOf = ({ state }: Board, agent: TreeAgent): string => namesOf(state.agents.tree.sourcesOf(agent), 5);

/** What the state's word leaves out: the command at hand, what the agent waits for, or why it ended. */
export function detailOf(board: Board, agent: TreeAgent): string {
  const { status, on, progress, result } = agent;
  const approval = board.approvalOf(agent);
  if (approval) return oneLine(questionOf(approval));
  if (on === "queue") return "waits for its turn";
  if (isSettled(status)) return result ? causeOf(result) : "";
  if (progress.delay) return oneLine(progress.delay);
  if (on === "inputs") return `after ${sourcesOf(board, agent)}`;
  if (on === "rate_limit" && progress.rateLimit) return `by ${formatRateLimit(progress.rateLimit)}`;
  if (on) return on === "children" ? "" : formatState(agent).slice(status.length + 1);
  return oneLine(progress.activity ?? "");
}

/** The agent's `after` and `group`. */
export const tiesOf = (board: Board, agent: TreeAgent): string =>
  dotted(agent.spec.after && `after ${sourcesOf(board, agent)}`, agent.spec.group && `group ${agent.spec.group}`);

/** How long the agent's task has taken. The clock runs only while the agent is live. */
export const timeOf = ({ status, since, currentTask }: TreeAgent): string =>
  formatDuration(Math.max(0, (isLive(status) ? Date.now() : since) - currentTask.startedAt));

/** A model's id, without its provider. */
export const shortModelOf = (model = ""): string => oneLine(splitModelName(model)[1] || model, 40);

export const trailOf = (agent: TreeAgent): string =>
  agent.parent?.parent ? `${trailOf(agent.parent)} › ${agent.name}` : agent.name;
