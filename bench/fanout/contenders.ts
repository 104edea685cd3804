// How each contender is installed, and the one parent message with which it starts a child for each prompt.
import { join } from "node:path";
import { type HomeOptions, PACKAGE } from "../../rig/home.ts";
import type { Call } from "../../rig/model.ts";
import { create, wait } from "../../rig/script.ts";
import { installPeer } from "../peers.ts";

export interface Contender {
  /** Installs it, in `folder` if need be, with its limits raised to `size` children. */
  setUp: (folder: string, size: number) => HomeOptions & { env?: Record<string, string> };
  fanOut: (prompts: string[], fork?: true) => Call[];
  /** The call that brings its tools in, on a model that takes new tools in mid-conversation. */
  enable?: Call;
}

const ours = (blocking: boolean): Contender => ({
  setUp: (_, size) => ({ packages: [PACKAGE], env: { TEAM_MAX_RUNNING: `${size}`, TEAM_MAX_CALLS: `${size}` } }),
  fanOut: (prompts, fork) => [
    ...prompts.map((prompt, i) => create(`a${i}`, { prompt, fork })),
    ...(blocking ? [wait()] : []),
  ],
});

/** Its default join mode already gathers the children of one turn into one notification. */
const tintinweb = (blocking: boolean): Contender => ({
  setUp: (folder, size) => ({
    packages: [installPeer("@tintinweb/pi-subagents", "0.19.0", folder)],
    files: { ".pi/agent/subagents.json": { maxConcurrent: size } },
  }),
  fanOut: (prompts, fork) =>
    prompts.map((prompt, i) => [
      "Agent",
      {
        prompt,
        description: `a${i}`,
        subagent_type: "general-purpose",
        run_in_background: !blocking,
        inherit_context: fork,
      },
    ]),
});

/**
 * One workflow call, as its guide asks for parallel work, on its lightest agent. By default it gives each child a
 * process; a child marked `async: false` runs inside pi, which is far quicker, while the workflow stays in the background.
 */
const piSubagents = (blocking: boolean, processes = false): Contender => ({
  setUp: (folder, size) => ({
    packages: [installPeer("pi-subagents", "0.88.1", folder)],
    files: {
      ".pi/agent/extensions/subagent/config.json": { globalConcurrencyLimit: size, maxSubagentSpawnsPerRun: size },
      "project/fanout.js": "return (await runs.all(args.children)).map((child) => child.output).join(' ');",
    },
  }),
  enable: ["subagents_enable", {}],
  fanOut(prompts, fork) {
    const children = prompts.map((task, i) => ({
      key: `a${i}`,
      agent: "delegate",
      task,
      context: fork ? "fork" : "fresh",
      ...(!processes && { async: false }),
    }));
    return [["subagent", { workflow: "./fanout.js", args: { children }, async: !blocking }]];
  },
});

/** Children run in the background, except under `-blocking`, where the parent's turn lasts until they end. */
export const CONTENDERS: Record<string, Contender> = {
  ours: ours(false),
  tintinweb: tintinweb(false),
  "pi-subagents": piSubagents(false),
  floor: {
    setUp: () => ({ packages: [], settings: { extensions: [join(import.meta.dirname, "floor.ts")] } }),
    fanOut: (prompts) => [["ask_all", { prompts }]],
  },
  "pi-subagents-processes": piSubagents(false, true),
  "ours-blocking": ours(true),
  "tintinweb-blocking": tintinweb(true),
  "pi-subagents-blocking": piSubagents(true),
};
