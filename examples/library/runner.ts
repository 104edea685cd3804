// A tree of agents without pi or a model: each splits its text in two, or counts the words of a short one.
import { NO_USAGE, Supervisor, defineRunner } from "pi-supervisor-tree";

const PRICE = { ...NO_USAGE, input: 100, cost: 0.01 };

const runner = defineRunner(async (link) => {
  const { id, prompt } = link.start;
  // Where a model would be called. It waits for the budgets, and throws if the agent is stopped.
  const permit = await link.permit({ prompt: PRICE, reply: NO_USAGE });
  const words = prompt.split(" ");
  permit.done(PRICE);
  if (words.length <= 3) return String(words.length);

  const middle = Math.ceil(words.length / 2);
  for (const half of [words.slice(0, middle), words.slice(middle)]) {
    supervisor.spawn({ prompt: half.join(" ") }, { as: id });
  }
  // A parent that waits gives up its run slot, so one slot serves the whole tree.
  const results = await supervisor.wait(undefined, { as: id, signal: link.signal });
  return String(results.reduce((sum, { output }) => sum + Number(output), 0));
});

const supervisor: Supervisor = new Supervisor({ runner, limits: { maxRunning: 1 } });
supervisor.subscribe((event) => event.type === "settled" && console.log(`${event.id} ${event.outcome.status}`));

supervisor.spawn({ name: "count", prompt: "the quick brown fox jumps over the lazy dog", budget: 1 });
const [result] = await supervisor.wait(["count"]);
console.log(`${result?.output} words for $${supervisor.snapshot().total.cost.toFixed(2)}`);
