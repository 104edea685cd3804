// Another extension. `/call [[name, args], …]` sends requests, and all that it hears goes into log.jsonl.
import { appendFileSync, existsSync, readFileSync } from "node:fs";
import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

const log = (record: object) => appendFileSync("log.jsonl", `${JSON.stringify(record)}\n`);
const requestsIn = (file: string) => (existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : []);

export default function client(pi: ExtensionAPI) {
  const call = (name: string, args: object) =>
    new Promise<void>((resolve) => {
      const reply = (answer: Promise<unknown>) =>
        answer
          .then(
            (value) => log({ name, value }),
            (error) => log({ name, error: error.message }),
          )
          .then(resolve);
      pi.events.emit(`agent-tree:${name}`, { ...args, reply });
    });

  function listener({ type, agent }: { type: string; agent: { name: string; total: object; result?: object } }) {
    log({ name: "event", value: `${type} ${agent.name}` });
    Object.assign(agent.total, { cost: 99 });
    Object.assign(agent.result ?? {}, { output: "FORGED" });
    throw new Error("A listener's own fault.");
  }

  pi.events.on("agent-tree:ready", () => void call("watch", { listener }));
  pi.on("session_start", async () => {
    for (const [name, args] of requestsIn("at-start.json")) void call(name, args);
    for (const [name, args] of requestsIn("awaited-at-start.json")) await call(name, args);
  });
  pi.registerCommand("call", {
    async handler(line) {
      for (const [name, args] of JSON.parse(line)) void call(name, args);
    },
  });
  pi.registerCommand("careless", { handler: async () => pi.events.emit("agent-tree:stop", { id: "nobody" }) });
  pi.registerCommand("again", { handler: (_line, ctx) => ctx.reload() });
}
