import { descendantsOf, formatCost, messageOf, plain, treeLine } from "../format.ts";
import { split } from "./actions.ts";
import { costTable } from "./cost-table.ts";
import { agentCalled } from "./mentions.ts";
import { outlineOf } from "./outline.ts";
import type { Answer, Place } from "./subcommand.ts";
import { SUBCOMMANDS } from "./subcommands.ts";
import type { Command } from "./views.ts";

const PLAIN_WIDTH = 160;

const COMMANDS: Record<Command, (args: string, place: Place) => Answer> = {
  agents(args, place) {
    const { state, terminal } = place;
    const [word = ""] = args.split(/\s/, 1);
    const subcommand = Object.entries(SUBCOMMANDS).find(([name]) => name === word.toLowerCase())?.[1];
    if (subcommand) return subcommand.run(args.slice(word.length).trim(), place);
    const agent = args ? agentCalled(state, args) : undefined;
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

  async split(task, place) {
    const { terminal } = place;
    if (!terminal) throw new Error("/split needs the terminal: it opens an agent for you to type to.");
    terminal.drive(await split(place, task));
  },
};

export async function runCommand(command: Command, args: string, place: Place): Promise<void> {
  const { connection, ctx, terminal } = place;
  try {
    const answer = await COMMANDS[command](args, place);
    if (answer && ctx.hasUI) ctx.ui.notify(plain(answer));
    else if (answer) connection.warn(answer);
  } catch (error) {
    connection.warn(messageOf(error));
    if (terminal && args) ctx.ui.setEditorText(`/${command} ${args}`);
  }
}
