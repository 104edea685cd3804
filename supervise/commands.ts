import type { AutocompleteItem } from "@earendil-works/pi-tui";
import { descendantsOf, formatCost, treeLine } from "../format.ts";
import { answerCommand } from "../host/answers.ts";
import type { Services } from "../host/services.ts";
import { completeWord, startChoices } from "./choices.ts";
import { costTable } from "./cost-table.ts";
import { outlineOf } from "./outline.ts";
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

export function runCommand(command: Command, args: string, place: Place): Promise<void> {
  // A task that is refused returns to the editor. After any other refusal the editor is empty, as with pi's commands.
  const hasTask = command === "split" || subcommandIn(args, place.state)?.name === "run";
  return answerCommand(place, command, hasTask ? args : "", () => COMMANDS[command](args, place));
}

export function completeCommand(command: Command, typed: string, services: Services): AutocompleteItem[] {
  if (command === "agents") return completeAgents(typed, services);
  return command === "split" ? completeWord(typed, (before) => startChoices(services, before)) : [];
}
