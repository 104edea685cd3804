// Requests that are with a provider when the supervisor's process dies.
import { expect, test } from "vitest";
import { Supervisor, defineRunner } from "../../supervisor/index.ts";
import { FakeClock } from "./clock.ts";
import { dollars } from "./puppets.ts";

const STAGES = {
  unsent: () => {},
  sent: (first) => first.sent(),
  streaming: (first) => [1, 2].forEach((n) => first.streamed({ ...dollars(0.3 * n), output: 100 ** n })),
  refused: (first) => (first.sent(), void first.refused({ kind: "rate_limit", cause: "429", retryAfterMs: 60_000 })),
  done: (first) => (first.sent(), first.done(dollars(0.4))),
  "beside one that is done": (first, second) => (first.sent(), second.sent(), second.done(dollars(0.4))),
};

test.for([
  ["unsent", 0],
  ["sent", 0.2],
  ["streaming", 0.6],
  ["refused", 0],
  ["done", 0.4],
  ["beside one that is done", 0.6],
])("after a crash, a request that was %s has cost its budget %d dollars, once", async ([stage, cost]) => {
  const events = [];
  const journal = { read: () => structuredClone(events), append: (event) => events.push(structuredClone(event)) };
  const reached = Promise.withResolvers();
  const runner = defineRunner(async ({ permit }) => {
    const ask = () => permit({ prompt: dollars(0.2), reply: dollars(0.5), turn: false });
    STAGES[stage](await ask(), await ask());
    reached.resolve();
    return new Promise(() => {});
  });
  const boot = () => new Supervisor({ runner, journal, clock: new FakeClock() });
  boot().spawn({ prompt: "work", model: "acme/big", budget: 5 });
  await reached.promise;
  await new Promise(setImmediate);
  expect(boot().snapshot().total.cost).toBeCloseTo(cost);
  expect(boot().snapshot().total.cost).toBeCloseTo(cost);
});
