// Three agents try one task, each in a worktree. A judge picks one of those that pass the check.
// Nothing is applied until you run `apply`.
const task = "Make the search in src/search.ts faster, without changing its results.";
const verify = "npm test";
const approaches = ["Change as little as you can.", "Choose a better data structure.", "Avoid repeated work."];

const agents = await Promise.all(
  approaches.map((approach) =>
    tools.create_agent({ agent: "general", worktree: true, verify, prompt: `${task} ${approach}` }),
  ),
);
const { results } = await tools.wait_for_agent({ ids: agents.map(({ id }) => id) });
const attempts = Object.values(results).filter(({ status, branch }) => status === "done" && branch);
if (attempts.length === 0) throw new Error("No attempt made a change that passes the check.");

const branches = attempts.map(({ branch }) => branch);
const judge = await tools.create_agent({
  agent: "general",
  prompt: `Judge these git branches, and change nothing: ${branches.join(", ")}. Which does this task best? ${task}`,
  schema: { type: "object", properties: { best: { enum: branches }, why: { type: "string" } }, required: ["best"] },
});
const { json, cause, reason } = (await tools.wait_for_agent({ ids: [judge.id] })).results[judge.id];
if (!json) throw new Error(`The judge gave no verdict: ${cause ?? reason}`);

const { apply } = attempts.find(({ branch }) => branch === json.best);
const unapplied = Object.values(results).flatMap(({ branch }) => branch ?? []);
return { ...json, apply, unapplied };
