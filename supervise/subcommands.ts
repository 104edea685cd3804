import { resume } from "./actions.ts";
import { agentCalled } from "./mentions.ts";
import type { Subcommand } from "./subcommand.ts";

/** What may follow `/agents`, in the order of `/agents help`. */
export const SUBCOMMANDS: Record<string, Subcommand> = {
  resume: {
    takes: "[name]",
    does: "Resume one paused agent, or all",
    run: (name, place) => resume(place, name ? [agentCalled(place.state, name)] : undefined),
  },
  presets: {
    takes: "[search]",
    does: "List the presets, teams and models",
    async run(search, { presets, terminal }) {
      const { text } = await presets.search(search || "*");
      return terminal ? terminal.showText("Presets", text) : text;
    },
  },
};
