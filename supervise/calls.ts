import type { ToolRenderers } from "@earendil-works/pi-coding-agent";
import { contentText } from "@earendil-works/pi-ai";
import { formatDollars, oneLine } from "../format.ts";
import { unquoteOutput } from "../prompts/mail.ts";
import { translate } from "../session/tools/arguments.ts";
import type { MailDetails } from "../session/receipts.ts";
import type { Row } from "../teams/rows.ts";
import type { Board } from "./board.ts";
import { cardLines, drawn } from "./cards.ts";
import { LOOKS } from "./looks.ts";
import { counted, dotted, indent, keyOf, wrap } from "./text.ts";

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
  team_activate: "lead",
  team_delegate: "delegate to",
};
const RESULT_LINES = 4;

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
): { subject: string; text: string; options: string } {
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
  const said = [args.prompt, args.goal, args.result, args.message, args.question, presets];
  const otherwise = {
    wait_for_agent: "all agents",
    list_agent: presets ? "presets" : "agents",
    create_agent: "an agent",
  }[tool];
  return {
    subject: oneLine(textIn(args.name ?? args.team) || names(args.ids ?? args.id) || members || (otherwise ?? "")),
    text:
      said.map(textIn).find(Boolean) ??
      tasks.flatMap(({ member, task }) => (task ? `${textIn(member)}: ${textIn(task)}` : [])).join("\n"),
    options: oneLine(
      dotted(
        textIn(args.agent),
        textIn(args.model),
        typeof budget === "number" && budget > 0 && `budget ${formatDollars(budget)}`,
        after && `after ${after}`,
        textIn(args.group) && `group ${textIn(args.group)}`,
        args.worktree === true && "worktree",
        args.fork === true && "fork",
      ),
    ),
  };
}

const memberLine = ({ theme }: Board, { status, text }: Row): string =>
  `${theme.fg(LOOKS[status].color, LOOKS[status].glyph)} ${oneLine(text, 400)}`;

export function callRenderers(board: Board, tool: string): CallRenderers {
  const { theme } = board;
  return {
    renderShell: "self",
    renderCall: (args, _theme, context) =>
      drawn(board, context, (width) => {
        const { subject, text, options } = describe(board, tool, translatedArguments(board, tool, args));
        const title = [theme.fg("toolTitle", theme.bold(`▸ ${VERBS[tool]}`)), subject && theme.fg("accent", subject)];
        const line = dotted(title.filter(Boolean).join(" "), options && theme.fg("muted", options));
        if (!context.expanded) return [dotted(line, text && theme.fg("dim", oneLine(text, width)))];
        return [line, ...indent(text ? wrap(text, width - 2).map((part) => theme.fg("muted", part)) : [], 2)];
      }),
    renderResult({ content, details }, { expanded }, _theme, context) {
      const { mail, rows, notes = [] } = { ...(details as Partial<MailDetails> & { notes?: string[]; rows?: Row[] }) };
      return drawn(board, context, (width) => {
        if ((mail || rows) && !context.isError)
          return [
            ...indent(
              notes.flatMap((note) => wrap(note, width - 2)).map((line) => theme.fg("muted", line)),
              2,
            ),
            ...(rows ?? []).map((row) => memberLine(board, row)),
            ...cardLines(board, mail ?? [], context, width),
          ];
        const said = unquoteOutput(contentText(content)).trim();
        const isPlain = ["create_agent", "message_agent", "handoff", "team_activate"].includes(tool);
        const text = context.isError || !isPlain ? said : notes.join("\n");
        const lines = text ? wrap(text, width - 2) : [];
        const shown = expanded || context.isError ? lines : lines.slice(0, RESULT_LINES);
        const more = lines.length - shown.length;
        const hint = more > 0 ? [theme.fg("dim", `+${counted(more, "line")}, ${keyOf("app.tools.expand")}`)] : [];
        return indent([...shown.map((line) => theme.fg(context.isError ? "error" : "muted", line)), ...hint], 2);
      });
    },
  };
}
