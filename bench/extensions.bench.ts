// What the user's extensions add to the CPU time of a fan-out of scouts.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { compatibleGroups, examples, loading } from "../rig/examples.ts";
import { type Home, PACKAGE, cleanUp, makeHome, processesOf, readProc } from "../rig/home.ts";
import { type Model, startModel } from "../rig/model.ts";
import { startPi } from "../rig/pi.ts";
import { calls, create, range, until, wait } from "../rig/script.ts";
import { type Options, type Sample, printTable, profiling, takeTurns } from "./kit.ts";
import { installPeer } from "./peers.ts";

const EXAMPLES = 40;
/** Long enough for pi's start-up, and an eager MCP server's, to be over. */
const SETTLE_MS = 4000;
const TICK_MS = 10;

interface Setup {
  label: string;
  home: Home;
  args: string[];
}

/** Of every process under the home, with the children that each has waited for. */
function cpuMs(home: Home): number {
  const ticks = processesOf(home).flatMap(
    ({ pid }) => readProc(pid, "stat").split(") ").at(-1)?.split(" ").slice(11, 15) ?? [],
  );
  return ticks.reduce((sum, each) => sum + Number(each), 0) * TICK_MS;
}

async function measure(model: Model, { home, args }: Setup, profile?: string): Promise<Sample> {
  const pi = startPi(home, { args: ["--mode", "rpc", ...args], env: { NODE_OPTIONS: profiling(profile) } });
  const run = async (prompt: string, runs: number): Promise<void> => {
    await pi.prompt(prompt);
    await until(
      "the run to end",
      () => pi.events.filter(({ type }) => type === "agent_settled").length >= runs,
      60_000,
    );
  };
  try {
    // What extensions do once, at the main conversation's first prompt, is not the scouts' cost.
    await run("ROOT hello", 1);
    await sleep(SETTLE_MS);
    model.requests.length = 0;
    const before = cpuMs(home);
    await run("ROOT fan out", 2);
    const cpu = cpuMs(home) - before;
    if (model.requests.at(-1)?.fresh.includes('status="done"') !== true) throw new Error("The scouts did not finish.");
    return { cpu };
  } finally {
    await pi.stop();
  }
}

export default async function run({ rounds, profile, sizes: [size = 16] = [] }: Options): Promise<void> {
  const names = range(size).map((index) => `s${index}`);
  const model = await startModel(({ task, fresh, turn }) => {
    if (task.includes("TASK-")) return turn === 0 ? calls(["read", { path: "notes.txt" }]) : "Found it.";
    if (!fresh.includes("fan out")) return "ok";
    return calls(...names.map((name) => create(name, { agent: "scout" })), wait(...names));
  });
  const peers = mkdtempSync(join(tmpdir(), "peers-"));
  const adapter = installPeer("pi-mcp-adapter", "2.36.0", peers);
  const server = {
    command: process.execPath,
    args: [join(PACKAGE, "test/safety/mcp-server.js"), "0"],
    lifecycle: "eager",
  };
  const files = { "project/.pi/.keep": "", "project/notes.txt": "A note.\n".repeat(100) };
  const withMcp = {
    packages: [PACKAGE, adapter],
    files: { ...files, ".pi/agent/mcp.json": { mcpServers: { server } } },
  };
  const chosen = compatibleGroups(examples())[0]?.slice(0, EXAMPLES) ?? [];
  const args = loading(chosen);
  // The floor: what the extensions cost the main conversation's own two turns.
  const excludeExtensions = [...chosen.map(({ path }) => path), "pi-mcp-adapter"];
  const keptFromAgents = { ...withMcp, settings: { agentTree: { excludeExtensions } } };
  const setups: Setup[] = [
    { label: "None", home: makeHome(model, { files }), args: [] },
    { label: `${args.length / 2} of pi's examples`, home: makeHome(model, { files }), args },
    { label: "Those and an eager pi-mcp-adapter", home: makeHome(model, withMcp), args },
    { label: "The same, all excluded for agents", home: makeHome(model, keptFromAgents), args },
  ];
  try {
    const samples = await takeTurns(setups, rounds, (setup) => measure(model, setup, profile));
    const bare = samples[0]?.cpu ?? NaN;
    printTable(
      `${size} scouts beside other extensions, medians of ${rounds}`,
      ["Extensions", "CPU (ms)", "Against none"],
      samples.map(({ cpu = NaN }, index) => [setups[index]?.label, cpu, `${(cpu / bare).toFixed(2)}x`]),
    );
  } finally {
    for (const { home } of setups) cleanUp(home);
    rmSync(peers, { recursive: true });
    model.close();
  }
}
