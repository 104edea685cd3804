import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { descendantsOf, formatCost, messageOf, plain, treeLine } from "../format.ts";
import type { Host } from "../host/host.ts";
import { costTable } from "../stats/table.ts";
import { resume, split } from "./actions.ts";
import { agentCalled } from "./mentions.ts";
import { outlineOf } from "./outline.ts";
import type { Terminal } from "./terminal.ts";
import type { Command } from "./views.ts";

const PLAIN_WIDTH = 160;

interface Place {
  host: Host;
  ctx: ExtensionContext;
  /** Without one, commands answer in plain text. */
  terminal?: Terminal;
}

/** Each returns what there is to say, if no view says it. */
const COMMANDS: Record<Command, (args: string, place: Place) => Promise<string | void> | string | void> = {
  async agents(args, { host, terminal }) {
    const [, word, rest = ""] = /^(resume|presets)(?:\s+([^]*))?$/i.exec(args) ?? [];
    if (word?.toLowerCase() === "resume") return resume(host, rest ? [agentCalled(host, rest)] : undefined);
    if (word) {
      const { text } = await host.presets.search(rest || "*");
      return terminal ? terminal.showText("Presets", text) : text;
    }
    const agent = args ? agentCalled(host, args) : undefined;
    if (terminal) return agent ? terminal.drive(agent) : terminal.showTree(false);
    const agents = agent ? [agent, ...descendantsOf(agent)] : descendantsOf(host.root);
    const lines = agents.map((each) => treeLine(each, agent?.parent ?? host.root));
    return lines.length > 0 ? [`Agents · ${formatCost(host.root.total)}`, ...lines].join("\n") : "No agents yet.";
  },

  "agent-stat"(_args, { host, terminal }) {
    host.billing.flush();
    if (terminal) return terminal.showTree(true);
    const { rows, width } = outlineOf(host.root, true);
    const { head, main, lines, sum } = costTable(host, rows, width, PLAIN_WIDTH, ({ status }) => status);
    return [head, main, ...lines, sum].join("\n");
  },

  async split(task, { host, terminal }) {
    if (!terminal) throw new Error("/split needs the terminal: it opens an agent for you to type to.");
    terminal.drive(await split(host, task));
  },
};

export async function runCommand(command: Command, args: string, place: Place): Promise<void> {
  const { host, ctx, terminal } = place;
  try {
    const answer = await COMMANDS[command](args, place);
    if (answer && ctx.hasUI) ctx.ui.notify(plain(answer));
    else if (answer) host.warn(answer);
  } catch (error) {
    host.warn(messageOf(error));
    if (terminal && args) ctx.ui.setEditorText(`/${command} ${args}`);
  }
}
