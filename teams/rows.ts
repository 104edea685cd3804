import { contentText } from "@earendil-works/pi-ai";
import type { ThemeColor, ToolDefinition } from "@earendil-works/pi-coding-agent";
import { Container, Text, TruncatedText } from "@earendil-works/pi-tui";
import type { Status } from "../domain.ts";
import { formatCost, formatState, oneLine, plain } from "../format.ts";
import type { TreeAgent } from "../host/config.ts";
import type { ToolCall } from "../host/tool.ts";
import type { Role } from "./files.ts";

/** One member's part in a delegation. It ends up with an agent or a failure. */
export interface Assignment {
  member: Role;
  task: string;
  agent?: TreeAgent;
  failure?: string;
  notes: string[];
}

interface Row {
  status: Status;
  text: string;
}

const REFRESH_MS = 100;
const COLORS: Partial<Record<Status, ThemeColor>> = { running: "accent", done: "success", failed: "error" };

export function rowOf({ member, task, agent, failure }: Assignment): Row {
  const state = agent ? [formatState(agent), formatCost(agent.total), agent.progress.activity] : ["failed", failure];
  const parts = [member.name, ...state, task].flatMap((part) => (part ? oneLine(part, 80) : []));
  return { status: agent?.status ?? "failed", text: parts.join(" · ") };
}

/** Keeps a row for each member up to date, until the returned function is called. */
export function showRows(assignments: Assignment[], { update }: ToolCall): () => void {
  let shown = "";
  const refresh = (): void => {
    const rows = assignments.map(rowOf);
    const text = rows.map((row) => row.text).join("\n");
    if (text !== shown) update?.({ text, data: {}, details: { rows } });
    shown = text;
  };
  refresh();
  const timer = setInterval(refresh, REFRESH_MS);
  return () => clearInterval(timer);
}

export const ROW_RENDERERS: Partial<ToolDefinition> = {
  renderCall: (_args, theme) => new Text(theme.fg("toolTitle", theme.bold("team_delegate")), 0, 0),
  renderResult({ content, details }, { expanded, isPartial }, theme) {
    const rows = (details as { rows?: Row[] } | undefined)?.rows ?? [];
    const view = new Container();
    for (const { status, text } of rows) {
      view.addChild(new TruncatedText(`${theme.fg(COLORS[status] ?? "muted", "●")} ${oneLine(text, 400)}`, 0, 0));
    }
    const output = plain(contentText(content));
    if (rows.length === 0 || (expanded && !isPartial)) view.addChild(new Text(theme.fg("toolOutput", output), 0, 0));
    return view;
  },
};
