import { visibleWidth } from "@earendil-works/pi-tui";
import type { TreeAgent } from "../host/config.ts";

export interface Row {
  agent: TreeAgent;
  /** The lines that join the agent to its parent, such as `│ └ `. */
  branch: string;
  /** The agent's name, and how many agents a fold hides. */
  label: string;
}

export interface Outline {
  rows: Row[];
  /** The width of the widest branch and label. */
  width: number;
}

const sizeOf = (agent: TreeAgent): number => agent.children.reduce((size, child) => size + 1 + sizeOf(child), 0);

/** The tree as rows, in the order of spawning. With `isRooted`, lines also join the top agents to `root`. */
export function outlineOf(
  root: TreeAgent,
  isRooted: boolean,
  folded: ReadonlySet<TreeAgent> = new Set(),
  only?: ReadonlySet<TreeAgent>,
): Outline {
  const outline: Outline = { rows: [], width: 0 };
  const add = (parent: TreeAgent, stem: string | undefined): void => {
    const children = only ? parent.children.filter((child) => only.has(child)) : parent.children;
    for (const agent of children) {
      const isLast = agent === children.at(-1);
      const branch = stem === undefined ? "" : stem + (isLast ? "└ " : "├ ");
      const label = folded.has(agent) ? `${agent.name} +${sizeOf(agent)}` : agent.name;
      outline.rows.push({ agent, branch, label });
      outline.width = Math.max(outline.width, branch.length + visibleWidth(label));
      if (!folded.has(agent)) add(agent, stem === undefined ? "" : stem + (isLast ? "  " : "│ "));
    }
  };
  add(root, isRooted ? "" : undefined);
  return outline;
}

/** Deep in a narrow column, the lines are cut to leave room for the name. */
export function branchWithin({ branch, label }: Row, width: number): string {
  const room = Math.max(2, width - Math.min(visibleWidth(label), 10));
  return branch.length <= room ? branch : `…${branch.slice(1 - room)}`;
}
