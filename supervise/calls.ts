import type { ToolRenderers } from "@earendil-works/pi-coding-agent";
import { contentText } from "@earendil-works/pi-ai";
import { formatCost, formatDollars, oneLine, someOf } from "../format.ts";
import { withoutAdvice } from "../prompts/advice.ts";
import { unquoteOutput } from "../prompts/mail.ts";
import { translate } from "../session/tools/arguments.ts";
import type { MailDetails } from "../session/receipts.ts";
import type { Row } from "../teams/rows.ts";
import type { Sighting } from "../tools/shapes.ts";
import type { Board } from "./board.ts";
import { cardLines, drawn } from "./cards.ts";
import type { FanOut } from "./fan-outs.ts";
import { LOOKS } from "./looks.ts";
import { dotted, indent, moreHint, wrap } from "./text.ts";

/** This package's tool calls, in a line or two each. */

export type CallRenderers = Required<ToolRenderers>;

const VERBS: Record<string, string> = {
  create_agent: "start",
  wait_for_agent: "wait for",
  check_agent: "check",
  list_agent: "list",
  terminate_agent: "stop",
  message_agent: "message",
  ask_parent: "ask parent",
  handoff: "hand off",
  remember: "remember",
  team_activate: "lead",
  team_delegate: "delegate to",
};
const RESULT_LINES = 4;
const UNNAMED = "an agent";

export const isTreeTool = (name: string): boolean => Object.hasOwn(VERBS, name);

/** A model wrote the arguments, which may be half streamed, so their types are not assumed. */
const textIn = (value: unknown): string => (typeof value === "string" ? value : "");

/** The transcript keeps a call as the model wrote it, perhaps with the argument names of another product's tool. */
function translatedArguments({ connection }: Board, tool: string, args: unknown): Record<string, unknown> {
  const parameters = connection.current?.tools.find(({ name }) => name === tool)?.declaration.parameters;
  return { ...((parameters ? translate(parameters, args) : args) as object) };
}

function describe(
  { state }: Board,
  tool: string,
  args: Record<string, unknown>,
): { subject: string; text: string; options: string[] } {
  const names = (references: unknown): string =>
    [references]
      .flat()
      .map((reference) => state.agents.tree.get(textIn(reference))?.name ?? textIn(reference))
      .filter(Boolean)
      .join(", ");
  const { budget, presets } = args;
  const after = names(args.after);
  const tasks = [args.tasks].flat().map((task) => ({ ...(task as { member?: unknown; task?: unknown }) }));
  const members = names(tasks.map(({ member }) => member));
  const said = [args.prompt, args.goal, args.result, args.message, args.question, args.note, presets];
  const otherwise = {
    wait_for_agent: "all agents",
    list_agent: presets ? "presets" : "agents",
    create_agent: UNNAMED,
  }[tool];
  return {
    subject: oneLine(textIn(args.name ?? args.team) || names(args.ids ?? args.id) || members || (otherwise ?? "")),
    text:
      said.map(textIn).find(Boolean) ??
      tasks.flatMap(({ member, task }) => (task ? `${textIn(member)}: ${textIn(task)}` : [])).join(" · "),
    options: [
      textIn(args.agent),
      textIn(args.model),
      typeof budget === "number" && budget > 0 && `budget ${formatDollars(budget)}`,
      after && `after ${after}`,
      textIn(args.group) && `group ${textIn(args.group)}`,
      args.worktree === true && "worktree",
      args.fork === true && "fork",
      args.apply === true && "apply",
      textIn(args.verify) && `verify ${textIn(args.verify)}`,
    ].flatMap((option) => (option ? oneLine(option) : [])),
  };
}

const memberLine = ({ theme }: Board, { status, text }: Row): string =>
  `${theme.fg(LOOKS[status].color, LOOKS[status].glyph)} ${oneLine(text, 400)}`;

/** What the tools store for the terminal. */
interface Details extends Partial<MailDetails> {
  notes?: string[];
  rows?: Row[];
  seen?: Sighting[];
  presets?: string[];
  isUnanswered?: boolean;
}

function sightingLines({ theme }: Board, seen: Sighting[], expanded: boolean): string[] {
  if (!expanded && seen.length > RESULT_LINES) {
    const counts = [...Map.groupBy(seen, ({ status }) => LOOKS[status])];
    return [dotted(...counts.map(([{ color, word }, some]) => theme.fg(color, `${some.length} ${word}`)))];
  }
  return seen.map(({ name, status, total }) => {
    const { glyph, word, color } = LOOKS[status];
    return dotted(
      `${theme.fg(color, glyph)} ${oneLine(name)} ${theme.fg(color, word)}`,
      theme.fg("muted", formatCost(total)),
    );
  });
}

/** A tool's text is written for the model, so only an answer to the agent's question is shown of it. */
function remarksOf(tool: string, text: string, { notes = [], presets, isUnanswered }: Details): string[] {
  if (tool === "ask_parent") return [isUnanswered ? "Nobody answered." : text];
  return presets ? [someOf(presets) || "No preset matches."] : notes;
}

/** pi ends its own refusal of a call's arguments with a copy of them, which the call's line already shows. */
function refusalLines({ theme }: Board, text: string, width: number): string[] {
  const [cause = ""] = withoutAdvice(text).split("\n\nReceived arguments:", 1);
  return indent(
    wrap(cause, width - 2).map((line) => theme.fg("error", line)),
    2,
  );
}

/** The one line of a fan-out: how many agents, what they have in common, and their names. */
function fanOutLine(board: Board, { calls }: FanOut): string {
  const { theme } = board;
  const each = calls.map(({ name, arguments: args }) => describe(board, name, translatedArguments(board, name, args)));
  const shared = each[0]?.options.filter((option) => each.every(({ options }) => options.includes(option))) ?? [];
  return dotted(
    `${theme.fg("toolTitle", theme.bold("▸ start"))} ${theme.fg("accent", `${calls.length} agents`)}`,
    shared.length > 0 && theme.fg("muted", dotted(...shared)),
    theme.fg("dim", each.flatMap(({ subject }) => (subject === UNNAMED ? [] : subject)).join(", ")),
  );
}

export function callRenderers(board: Board, tool: string): CallRenderers {
  const { theme, fanOuts } = board;
  return {
    renderShell: "self",
    renderCall: (args, _theme, context) =>
      drawn(board, context, (width) => {
        const fanOut = !context.expanded && fanOuts.of(context.toolCallId);
        const { subject, text, options } = describe(board, tool, translatedArguments(board, tool, args));
        const title = [theme.fg("toolTitle", theme.bold(`▸ ${VERBS[tool]}`)), subject && theme.fg("accent", subject)];
        const line = dotted(
          title.filter(Boolean).join(" "),
          options.length > 0 && theme.fg("muted", dotted(...options)),
        );
        if (context.expanded)
          return [line, ...indent(text ? wrap(text, width - 2).map((part) => theme.fg("muted", part)) : [], 2)];
        const own = dotted(line, text && theme.fg("dim", oneLine(text, width)));
        if (!fanOut) return [own];
        // A call that failed keeps its own line, above its error.
        const first = fanOut.calls[0]?.id === context.toolCallId ? [fanOutLine(board, fanOut)] : [];
        return context.isError ? [...first, own] : first;
      }),
    renderResult({ content, details: stored }, { expanded }, _theme, context) {
      const details: Details = { ...(stored as object) };
      const { mail = [], rows = [], seen = [] } = details;
      return drawn(board, context, (width) => {
        const text = unquoteOutput(contentText(content)).trim();
        if (context.isError) return refusalLines(board, text, width);
        const remarks = remarksOf(tool, text, details).filter(
          (note) => expanded || fanOuts.claims(context.toolCallId, note),
        );
        const lines = remarks.flatMap((remark) => wrap(remark, width - 2));
        const shown = expanded ? lines : lines.slice(0, RESULT_LINES);
        const more = lines.length - shown.length;
        const hint = more > 0 ? [moreHint(theme, more)] : [];
        return [
          ...indent([...shown.map((line) => theme.fg("muted", line)), ...hint], 2),
          ...rows.map((row) => memberLine(board, row)),
          ...cardLines(board, mail, context, width),
          ...indent(sightingLines(board, seen, expanded), 2),
        ];
      });
    },
  };
}
