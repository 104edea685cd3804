/** `/agents history`. */
import type { ExtensionUIContext } from "@earendil-works/pi-coding-agent";
import { isSettled } from "../domain.ts";
import { oneLine } from "../format.ts";
import { whereaboutsOf } from "../history/chores.ts";
import { type History, type PastAgent, hasUnappliedWork, readHistory } from "../history/history.ts";
import { findProject } from "../history/project.ts";
import { historyAsText, reportOf, titleOf, waitingIn } from "../history/report.ts";
import { openCommand } from "../history/ways.ts";
import { folderOf } from "../host/config.ts";
import { physical } from "../system/paths.ts";
import { HistoryPage } from "./history-page.ts";
import type { Answer, Place } from "./subcommand.ts";

export async function showHistory(reference: string, place: Place): Promise<Awaited<Answer>> {
  const { ctx, terminal } = place;
  const history = await readHistory(await findProject(whereaboutsOf(ctx)));
  if (reference) return goTo(agentIn(history, reference), history, place);
  if (!terminal) {
    const hasWay = ctx.hasUI && waitingIn(history).length > 0;
    return historyAsText(history) + (hasWay ? "\n\n/agents history <number or name> opens that agent's session." : "");
  }
  const report = reportOf(history);
  if (report.length === 0) return titleOf(history);
  const chosen = await new Promise<PastAgent | undefined>((choose) =>
    terminal.showPage((screen) => new HistoryPage(screen, titleOf(history), report, choose)),
  );
  return chosen && goTo(chosen, history, place);
}

/** A name means the newest agent of that name that waits, or else the newest of all. */
function agentIn(history: History, reference: string): PastAgent {
  const waiting = waitingIn(history);
  const isMeant = ({ name, worktree }: PastAgent): boolean =>
    name.toLowerCase() === reference.toLowerCase() || worktree?.branch === reference;
  const numbered = /^\d+\.?$/.test(reference) ? waiting[Number(reference) - 1] : undefined;
  const agent = numbered ?? waiting.find(isMeant) ?? history.agents.findLast(isMeant);
  if (agent) return agent;
  throw new Error(
    `No agent in this project's history is called "${oneLine(reference, 40)}". /agents history lists them.`,
  );
}

function nextStepFor(agent: PastAgent, hasTerminal: boolean): string {
  if (agent.status === "paused") return " It is paused: /agents resume continues it.";
  const isReviewable = hasTerminal && isSettled(agent.status) && hasUnappliedWork(agent);
  return isReviewable ? " To review and apply its work, open /agents and press d on it." : "";
}

async function goTo(agent: PastAgent, { project }: History, place: Place): Promise<Awaited<Answer>> {
  const { ctx, terminal, state } = place;
  const { session } = agent;
  if (!ctx.hasUI || !ctx.switchSession) return openCommand(session, project);
  const name = oneLine(agent.name, 40);
  const nextStep = nextStepFor(agent, terminal !== undefined);
  const ownFolder = folderOf(ctx);
  if (ownFolder && physical(ownFolder) === physical(session.folder)) {
    const own = state.agents.tree.get(agent.id);
    return terminal && own ? terminal.drive(own) : `${name} is in this session.${nextStep}`;
  }
  let ui: ExtensionUIContext | undefined;
  await ctx.switchSession(session.file, { withSession: async (opened) => void (ui = opened.ui) });
  // Only now, or pi's own "Resumed session" would replace it.
  ui?.notify(`This is the session of ${name}.${nextStep}`, "info");
}
