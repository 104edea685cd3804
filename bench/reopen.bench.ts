// What a session's settled agents add to the time that pi takes to open it.
// Any agent has the host load before pi answers instead of just after, so the row for 1 agent shows that fixed part.
import { cpSync } from "node:fs";
import { join } from "node:path";
import { type Home, cleanUp, makeHome } from "../rig/home.ts";
import { type Model, startModel } from "../rig/model.ts";
import { startPi } from "../rig/pi.ts";
import { bash, calls, create, range, until, wait } from "../rig/script.ts";
import { type Options, printTable, takeTurns } from "./kit.ts";

const REPORT = "A sentence of the report. ".repeat(40);

/** Each agent runs a command and reports 1 KB. */
const scripted = (agents: number): Promise<Model> =>
  startModel(({ task, turn }) => {
    if (task.includes("TASK-")) return turn === 0 ? calls(bash("true")) : REPORT;
    return turn === 0 ? calls(...range(agents).map((index) => create(`a${index}`)), wait()) : "ok";
  });

/** Returns the session's file. */
async function runAgents(home: Home): Promise<string> {
  const pi = startPi(home);
  await pi.prompt("Go.");
  await until("the agents", () => pi.events.some(({ type }) => type === "agent_settled"), 600_000);
  const { data } = await pi.send<{ sessionFile: string }>({ type: "get_state" });
  await pi.stop();
  return data.sessionFile;
}

export default async function run({ rounds, sizes = [1, 1000] }: Options): Promise<void> {
  const rows: number[][] = [];
  for (const agents of sizes) {
    const model = await scripted(agents);
    const home = makeHome(model, { settings: { agentTree: { maxCalls: agents } } });
    try {
      const withAgents = await runAgents(home);
      if (model.requests.length !== 2 * agents + 2) throw new Error("Not every agent has run.");
      // The same conversation, with no folder of agents beside it.
      const without = join(home.root, "copy.jsonl");
      cpSync(withAgents, without);
      const samples = await takeTurns([without, withAgents], rounds, async (session) => {
        const began = performance.now();
        const pi = startPi(home, { args: ["--mode", "rpc", "--session", session] });
        await pi.send({ type: "get_state" });
        const ms = performance.now() - began;
        await pi.stop();
        return { ms };
      });
      const [plain = NaN, ours = NaN] = samples.map(({ ms }) => ms);
      rows.push([agents, plain, ours, ours - plain]);
    } finally {
      cleanUp(home);
      model.close();
    }
  }
  const head = ["Settled agents", "Conversation alone (ms)", "With its agents (ms)", "Added (ms)"];
  printTable(`Reopening a session, medians of ${rounds}`, head, rows);
}
