// oxlint-disable no-console
// Every option, method and field that the manual of 0.1.0 showed, used as it showed them. Do not bring it up to date.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import {
  type Agent,
  type AgentSpec,
  type Journal,
  type Link,
  type Result,
  type StoredEvent,
  NO_USAGE,
  ROOT,
  Supervisor,
  defineRunner,
} from "pi-supervisor-tree";

const PRICE = { ...NO_USAGE, output: 10, cost: 0.25 };
const events: StoredEvent[] = [];
const journal: Journal = { read: () => events, append: (event) => void events.push(event) };

const runner = defineRunner(async (link: Link) => {
  const { name, prompt, resume, model, inputs, mail } = link.start;
  if (name === "flaky") return resume ? `on ${model}` : { kind: "transient", cause: "503" };
  if (name === "broken") throw new Error("no");
  if (name === "boss") return link.call<string>("delegate", { task: "hello" });
  if (name === "slow" && !resume) {
    link.send({ type: "progress", progress: { output: "so far" } });
    await sleep(60_000, undefined, { signal: link.signal });
  }
  while (name === "spender") {
    const permit = await link.permit({ prompt: NO_USAGE, reply: PRICE });
    permit.streamed(NO_USAGE);
    permit.done(PRICE);
    const [notice] = await link.mail();
    if (notice?.kind === "message") return notice.text;
  }
  const heard = mail.flatMap((letter) => (letter.kind === "message" && letter.author === "parent" ? letter.text : []));
  return [prompt.toUpperCase(), ...inputs.map(({ output }) => output), ...heard].join(" ");
});

const supervisor: Supervisor = new Supervisor({
  runner,
  journal,
  limits: { maxDepth: 2, maxCalls: Infinity, maxRunning: 2, providerLimits: { a: 1 }, maxBudget: 9, maxTokens: 999 },
  async serve({ id: as }: Agent, _name, args, signal) {
    const { id } = supervisor.spawn({ prompt: (args as { task: string }).task }, { as });
    const [result] = await supervisor.wait([id], { as, signal });
    return result?.output;
  },
});
let settled = 0;
const unsubscribe = supervisor.subscribe(({ type }) => type === "settled" && settled++);

async function run(spec: AgentSpec): Promise<Result> {
  const agent: Agent = supervisor.spawn(spec, { as: ROOT });
  const [result] = await supervisor.wait([agent]);
  assert.ok(result);
  return result;
}

assert.equal((await run({ name: "boss", prompt: "x", timeoutSeconds: 60, maxTurns: 3 })).output, "HELLO");
assert.equal((await run({ prompt: "then", after: ["boss"], group: "g", config: { a: [1] } })).output, "THEN HELLO");
assert.equal((await run({ name: "flaky", prompt: "x", model: "a/1", fallbackModels: ["b/2"] })).output, "on b/2");
const { status, reason, cause } = await run({ name: "broken", prompt: "x", maxRestarts: 0 });
assert.deepEqual([status, reason, cause], ["failed", "fatal", "no"]);
assert.match((await run({ name: "spender", prompt: "x", budget: 1 })).output, /budget limit.*Wrap up/);
assert.deepEqual([settled, supervisor.snapshot().total.cost], [6, supervisor.snapshot("spender").own.cost]);
unsubscribe();
supervisor.renew();

supervisor.spawn({ name: "slow", prompt: "x" });
assert.deepEqual(await supervisor.wait(["slow"], { timeoutMs: 20 }), []);
await supervisor.stop(["slow"]);
assert.equal((await supervisor.wait())[0]?.output, "so far");
await supervisor.message("slow", "more", { budget: 1 });
assert.equal((await supervisor.wait(["slow"]))[0]?.output, "X more");

supervisor.spawn({ name: "slow", prompt: "later" }, { signal: new AbortController().signal });
await sleep(20);
await supervisor.pause();
await using next = new Supervisor({ runner, journal });
assert.equal(next.snapshot("slow").status, "paused");
console.log((await next.wait())[0]?.output);
