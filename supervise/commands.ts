import type { AutocompleteItem } from "@earendil-works/pi-tui";
import { descendantsOf, formatCost, messageOf, treeLine } from "../format.ts";
import type { Services } from "../host/services.ts";
import { ranCommand } from "../prompts/commands.ts";
import { notice } from "../prompts/mail.ts";
import { ROSTER_TYPE } from "../session/transcript.ts";
import { completeWord, startChoices } from "./choices.ts";
import { costTable } from "./cost-table.ts";
import { outlineOf } from "./outline.ts";
import { answer } from "./report.ts";
import { split } from "./start.ts";
import type { Answer, Place } from "./subcommand.ts";
import { agentOrAdvice, completeAgents, runSubcommand, subcommandIn } from "./subcommands.ts";
import type { Command } from "./views.ts";

const PLAIN_WIDTH = 160;

const COMMANDS: Record<Command, (args: string, place: Place) => Answer> = {
  agents(args, place) {
    const { state, terminal } = place;
    const chosen = subcommandIn(args, state);
    if (chosen) return runSubcommand(chosen, place);
    const agent = args ? agentOrAdvice(state, args) : undefined;
    if (terminal) return agent ? terminal.drive(agent) : terminal.showTree(false);
    const agents = agent ? [agent, ...descendantsOf(agent)] : descendantsOf(state.root);
    const lines = agents.map((each) => treeLine(each, agent?.parent ?? state.root));
    return lines.length > 0
      ? [`Agents · ${formatCost(state.root.total)}`, ...lines].join("\n")
      : "No agents yet in this session. /agents history shows earlier ones.";
  },

  "agent-stat"(_args, place) {
    const { state, commands, terminal } = place;
    commands.syncWithSession();
    if (terminal) return terminal.showTree(true);
    const { rows, width } = outlineOf(state.root, true);
    const { head, main, lines, sum } = costTable(place, rows, width, PLAIN_WIDTH, ({ status }) => status);
    return [head, main, ...lines, sum].join("\n");
  },

  async split(args, place) {
    const { terminal, connection } = place;
    if (!terminal) throw new Error("/split needs the terminal: it opens an agent for you to type to. Use /agents run.");
    const { agent, notes } = await split(place, args);
    if (notes.length > 0) connection.warn(notes.join("\n"));
    terminal.drive(agent);
  },
};

export async function runCommand(command: Command, args: string, place: Place): Promise<void> {
  const { connection, ctx, terminal } = place;
  if (connection.hasScriptFailed) return;
  try {
    if (ctx.mode === "print") hideEarlierAnswer(command, place);
    const text = await COMMANDS[command](args, place);
    if (text) answer(ctx, text);
  } catch (error) {
    connection.fail(messageOf(error));
    if (terminal && args) ctx.ui.setEditorText(`/${command} ${args}`);
  }
}

/** `pi -p` ends by printing the session's last message if that is a reply, even a reply from an earlier run of pi. */
function hideEarlierAnswer(command: Command, { ctx, connection }: Place): void {
  const last = ctx.sessionManager.getBranch().findLast(({ type }) => type === "message" || type === "custom_message");
  if (last?.type !== "message" || last.message.role !== "assistant") return;
  if (Date.parse(last.timestamp) > performance.timeOrigin) return;
  const message = { customType: ROSTER_TYPE, content: notice(ranCommand(command)), display: false };
  connection.now.pi.sendMessage(message, { triggerTurn: false });
}

export function completeCommand(command: Command, typed: string, services: Services): AutocompleteItem[] {
  if (command === "agents") return completeAgents(typed, services);
  return command === "split" ? completeWord(typed, (before) => startChoices(services, before)) : [];
}
