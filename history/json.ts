/** What `history --json` prints. docs/history.md gives the format. */
import type { Cost } from "./costs.ts";
import { type History, type PastAgent, isWaiting } from "./history.ts";
import type { Project } from "./project.ts";
import { applyCommandOf, applyHere, openCommand } from "./ways.ts";
import { isUnapplied } from "./work.ts";

/** Sums of floating-point prices end in noise. */
const dollars = ({ cost }: Cost): number => Math.round(cost * 1e9) / 1e9;

const tableOf = (costs: Map<string, Cost>): Record<string, number> =>
  Object.fromEntries([...costs].map(([key, cost]) => [key, dollars(cost)]));

function agentOf(agent: PastAgent, project: Project): object {
  const { name, preset, model = null, status, own, changes, id, parent, task, startedAt, session, work } = agent;
  return {
    name,
    preset,
    model,
    status,
    cost: dollars(own),
    unpriced: own.unpriced,
    changes,
    id,
    parent,
    task,
    startedAt,
    session: session.file,
    branch: work?.branch?.branch,
    open: isWaiting(agent) ? openCommand(session, project) : undefined,
    apply: applyCommandOf(agent, project),
  };
}

export function historyAsJson({ project, agents, strays, costs, unreadable }: History): string {
  return JSON.stringify({
    agents: agents.map((agent) => agentOf(agent, project)),
    branches: strays.filter(isUnapplied).map((stray) => ({ branch: stray.branch, apply: applyHere(stray, project) })),
    cost: {
      total: dollars(costs.total),
      byDay: tableOf(costs.byDay),
      byPreset: tableOf(costs.byPreset),
      byModel: tableOf(costs.byModel),
      byChanges: { none: 0, unapplied: 0, applied: 0, discarded: 0, ...tableOf(costs.byChanges) },
    },
    unreadable,
  });
}
