import type { AssistantMessage, ToolCall, ToolResultMessage } from "@earendil-works/pi-ai";
import {
  AssistantMessageComponent,
  BashExecutionComponent,
  CompactionSummaryMessageComponent,
  type CompactionEntry,
  type ToolRenderers,
  ToolExecutionComponent,
  UserMessageComponent,
  createBashToolDefinition,
  createEditToolDefinition,
  createFindToolDefinition,
  createGrepToolDefinition,
  createLsToolDefinition,
  createPowerShellToolDefinition,
  createReadToolDefinition,
  createWriteToolDefinition,
} from "@earendil-works/pi-coding-agent";
import type { Component } from "@earendil-works/pi-tui";
import type { Letter } from "../domain.ts";
import { plain } from "../format.ts";
import type { ShellRun } from "../session/cues.ts";
import type { Board } from "./board.ts";
import { callRenderers, isTreeTool } from "./calls.ts";
import { mailCards } from "./cards.ts";

/** The parts of a transcript, each drawn by the component that pi itself uses for it. */

export type ToolOutput = Pick<ToolResultMessage, "content"> & { details?: unknown; isError?: boolean };

export type Block =
  | { kind: "user"; text: string }
  | { kind: "reply"; message: AssistantMessage; isStreaming?: boolean }
  /** An output without `isError` is not final. */
  | { kind: "tool"; call: ToolCall; output?: ToolOutput; isCheck?: boolean }
  | { kind: "letter"; letter: Letter }
  | { kind: "shell"; run: ShellRun; isPrivate?: boolean }
  | { kind: "compaction"; entry: CompactionEntry };

export interface Display {
  expanded: boolean;
  hidesThinking: boolean;
}

const BUILT_IN = new Map<string, (cwd: string) => unknown>([
  ["bash", createBashToolDefinition],
  ["edit", createEditToolDefinition],
  ["find", createFindToolDefinition],
  ["grep", createGrepToolDefinition],
  ["ls", createLsToolDefinition],
  ["powershell", createPowerShellToolDefinition],
  ["read", createReadToolDefinition],
  ["write", createWriteToolDefinition],
]);

/** pi marks its messages for the terminal's "jump to prompt", which means nothing inside a view. */
// oxlint-disable-next-line no-control-regex
const PROMPT_MARKS = /\u001B\]133;\w\u0007/g;

/** pi's highlighter and Markdown take quadratic time: one minified file would freeze pi, and every agent in it. */
const MAX_LINE_CHARS = 5000;
const MAX_TEXT_CHARS = 60_000;

function abridged(text: string, most: number): string {
  if (text.length <= most) return text;
  return `${text.slice(0, most / 2)} [… ${text.length - most} characters not shown …] ${text.slice(-most / 2)}`.toWellFormed();
}

const printable = (text: string): string =>
  plain(
    abridged(
      text.replace(/.+/g, (line) => abridged(line, MAX_LINE_CHARS)),
      MAX_TEXT_CHARS,
    ),
  );

/** A copy in which every string is safe to print. */
function cleaned<Value>(value: Value): Value {
  if (typeof value === "string") return printable(value) as Value;
  if (Array.isArray(value)) return value.map(cleaned) as Value;
  if (typeof value !== "object" || value === null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [plain(key), cleaned(item)])) as Value;
}

export function drawBlock(board: Board, block: Block, cwd: string, display: Display, width: number): string[] {
  const lines = componentOf(board, block.kind === "letter" ? block : cleaned(block), cwd, display).render(width);
  // Replies, tool calls and commands bring their own blank line.
  const gap = block.kind === "reply" || block.kind === "tool" || block.kind === "shell" ? [] : [""];
  if (block.kind === "tool" && block.isCheck) return ["", checkHeading(board, block.output), ...lines.slice(1)];
  return [...gap, ...lines.map((line) => line.replace(PROMPT_MARKS, ""))];
}

function checkHeading({ theme }: Board, output?: ToolOutput): string {
  if (output?.isError === undefined) return theme.fg("accent", " ● Verifying");
  return output.isError ? theme.fg("error", " ✗ Check failed") : theme.fg("success", " ✓ Check passed");
}

function componentOf(board: Board, block: Block, cwd: string, { expanded, hidesThinking }: Display): Component {
  switch (block.kind) {
    case "user":
      return new UserMessageComponent(block.text);
    case "letter":
      return mailCards(board, [block.letter], {
        expanded: expanded || (block.letter.kind === "message" && !block.letter.cue),
      });
    case "shell": {
      const { command, output, end } = block.run;
      const shell = new BashExecutionComponent(command, board.tui, block.isPrivate);
      if (output) shell.appendOutput(output);
      shell.setExpanded(expanded);
      // A component that is not complete keeps a timer, and names pi's key for cancelling, which goes back here.
      shell.setComplete(end?.exitCode, end?.isCancelled ?? false);
      return shell;
    }
    case "reply": {
      const reply = new AssistantMessageComponent(undefined, hidesThinking);
      reply.updateContent(block.message, block.isStreaming);
      return reply;
    }
    case "compaction": {
      const summary = new CompactionSummaryMessageComponent({
        ...block.entry,
        role: "compactionSummary",
        timestamp: 0,
      });
      summary.setExpanded(expanded);
      return summary;
    }
    case "tool": {
      const { call, output } = block;
      const { name } = call;
      const renderers = isTreeTool(name) ? callRenderers(board, name) : (BUILT_IN.get(name)?.(cwd) as ToolRenderers);
      const options = { showImages: false };
      const tool = new ToolExecutionComponent(name, call.id, call.arguments, options, renderers ?? {}, board.tui, cwd);
      if (expanded) tool.setExpanded(true);
      if (output) tool.updateResult({ ...output, isError: output.isError ?? false }, output.isError === undefined);
      return tool;
    }
  }
}
