// Two pi agents read the current directory side by side, and a third sums up. It uses your default model in pi.
import { Supervisor } from "pi-supervisor-tree";
import { piRunner } from "pi-supervisor-tree/pi";

const supervisor = new Supervisor({ runner: await piRunner(), limits: { maxBudget: 0.5 } });

supervisor.spawn({ name: "purpose", prompt: "What is this project for?" });
supervisor.spawn({ name: "tests", prompt: "How is this project tested?" });
supervisor.spawn({
  name: "summary",
  prompt: "Sum this up in two sentences: {previous}",
  after: ["purpose", "tests"],
  config: { tools: [] },
});

for (const { name, status, cause, output } of await supervisor.wait()) {
  if (status !== "done") console.log(`${name} ${status}: ${cause}`);
  else if (name === "summary") console.log(output);
}
console.log(`$${supervisor.snapshot().total.cost.toFixed(2)}`);
