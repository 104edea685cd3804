import type { AutocompleteItem } from "@earendil-works/pi-tui";
import { descendantsOf, messageOf, oneLine } from "../format.ts";
import type { TreeAgent } from "../host/config.ts";
import type { Services } from "../host/services.ts";
import type { TreeState } from "../host/state.ts";
import { lazily } from "../system/lazy.ts";
import { agentChoices, choice, completeWord } from "./choices.ts";
import { resume, run, stop } from "./control.ts";
import { limit } from "./limit.ts";
import { agentCalled } from "./mentions.ts";
import type { Answer, Place, Subcommand } from "./subcommand.ts";
import { columns } from "./text.ts";

/** What may follow `/agents`, in the order of `/agents help`. */
const SUBCOMMANDS: Record<string, Subcommand> = {
  run,
  stop,
  resume,
  limit,
  history: {
    takes: "[name]",
    does: "Show this project's agents across sessions",
    run: async (name, place) => (await lazily(() => import("./history-command.ts"))).showHistory(name, place),
  },
  presets: {
    takes: "[search]",
    does: "List the presets, teams and models",
    async run(search, { presets, terminal }) {
      const { text } = await presets.search(search || "*");
      return terminal ? terminal.showText("Presets", text) : text;
    },
  },
  help: { does: "List these commands", run: help },
};

function help(): string {
  const rows = Object.entries(SUBCOMMANDS).map(([name, { takes = "", does }]) => [`/agents ${name} ${takes}`, does]);
  const table = columns([
    ["/agents [name]", "Open the tree, or one agent"],
    ...rows,
    ["/agent-stat", "Show tokens, time and cost"],
    ["/split [preset] [task]", "Open an agent to talk to, until /handoff"],
    ["@preset task", "Start a preset"],
    ["@name message", "Send an agent a message"],
  ]);
  return `${table}\nBefore its task, a new agent takes --model <model>, --fork and --worktree.`;
}

interface Chosen {
  name: string;
  subcommand: Subcommand;
  args: string;
}

function byFirstWord(text: string): Chosen | undefined {
  const [word = ""] = text.split(/\s/, 1);
  const name = word.toLowerCase().replace(/^(--help|-h|\?)$/, "help");
  const subcommand = Object.hasOwn(SUBCOMMANDS, name) ? SUBCOMMANDS[name] : undefined;
  return subcommand && { name, subcommand, args: text.slice(word.length).trim() };
}

/** Nothing if the text is to be taken as an agent's name, as "run tests" is when an agent has that name. */
export function subcommandIn(text: string, { root }: TreeState): Chosen | undefined {
  const chosen = byFirstWord(text);
  return chosen?.args && descendantsOf(root).some(({ name }) => name === text) ? undefined : chosen;
}

export function runSubcommand({ name, subcommand, args }: Chosen, place: Place): Answer {
  if (args && !subcommand.takes && name !== "help")
    throw new Error(`/agents ${name} takes nothing after it, and got "${oneLine(args, 40)}".`);
  return subcommand.run(args, place);
}

/** What is no agent's name may be a mistyped subcommand. */
export function agentOrAdvice(state: TreeState, name: string): TreeAgent {
  try {
    return agentCalled(state, name);
  } catch (cause) {
    throw new Error(`${messageOf(cause)} /agents also takes: ${Object.keys(SUBCOMMANDS).join(", ")}.`, { cause });
  }
}

export function completeAgents(typed: string, services: Services): AutocompleteItem[] {
  return completeWord(typed, (before) => {
    const rows = Object.entries(SUBCOMMANDS);
    if (!before.trim()) return [...rows.map(([name, { does }]) => choice(name, does)), ...agentChoices(services)];
    const chosen = byFirstWord(before.trimStart());
    return chosen?.subcommand.choices?.(services, chosen.args && `${chosen.args} `) ?? [];
  });
}
