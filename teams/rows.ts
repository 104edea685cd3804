import type { Status } from "../domain.ts";
import { formatCost, formatState, oneLine } from "../format.ts";
import type { TreeAgent } from "../host/config.ts";
import type { ToolCall } from "../host/tool.ts";
import type { Role } from "./files.ts";

/** One member's part in a delegation, which ends up with either an agent or a failure. */
export interface Assignment {
  member: Role;
  task: string;
  agent?: TreeAgent;
  failure?: string;
  notes: string[];
}

export interface Row {
  status: Status;
  text: string;
}

const REFRESH_MS = 100;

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
