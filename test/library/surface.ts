// Compiled and never run. Each `@ts-expect-error` is a misuse that the types must refuse.
import { type Agent, type Result, Supervisor, SupervisorError, defineRunner } from "pi-supervisor-tree";
import { fileJournal } from "pi-supervisor-tree/journal";
import { traceAgents } from "../../host/telemetry.ts";

const runner = defineRunner<{ file: string }, { lines: number }>(({ start }) => ({
  value: { lines: start.config.file.length },
}));
await using journal = fileJournal("journal.jsonl");
await using supervisor = new Supervisor({ runner, journal, serve: (caller) => caller.spec.config?.file });
traceAgents(supervisor);

const agent = supervisor.spawn({ prompt: "count", config: { file: "a" }, group: "g", strategy: "race", key: "k" });
const result = await agent.wait();
result.value?.lines satisfies number | undefined;
(await supervisor.wait([agent])) satisfies Result<{ lines: number }>[];
supervisor.spawn({ prompt: "next", config: { file: "b" }, after: [agent, "name"] });
agent satisfies Agent<{ file: string }>;

const inferred = new Supervisor({ runner: defineRunner(async () => (Math.random() < 0.5 ? { value: [1] } : "text")) });
(await inferred.spawn({ prompt: "needs no config" }).wait()).value satisfies number[] | undefined;

// @ts-expect-error
supervisor.tree.calls = 0;
// @ts-expect-error
supervisor.spawn({ prompt: "no config" });
// @ts-expect-error
supervisor.spawn({ prompt: "x", config: { file: 1 } });
// @ts-expect-error
supervisor.spawn({ prompt: "x", config: { file: "a" }, strategy: "all_for_one" });
// @ts-expect-error
agent.status = "done";
// @ts-expect-error
result.output = "";
// @ts-expect-error
result.usage.cost = 0;
// @ts-expect-error
result.value?.lines satisfies string | undefined;
// @ts-expect-error
defineRunner<unknown, number>(() => ({ value: "text" }));
// @ts-expect-error
export const misspelt = new SupervisorError("maxCalls", "").code === "maxcalls";
