// One agent implements, a fresh one reviews, and the first fixes what was found, until a review is clean.
// Each version lands in your files once the check passes on it, so the reviewer reads only work that passes.
const task = "Make total() in src/cart.ts apply discounts to the last item too.";
const verify = "npm test";
const maxReviews = 3;
const schema = {
  type: "object",
  properties: { faults: { type: "array", items: { type: "string" } } },
  required: ["faults"],
};

async function resultOf({ id }) {
  const result = (await tools.wait_for_agent({ ids: [id] })).results[id];
  if (result.status !== "done") throw new Error(`${id} ended ${result.status}: ${result.cause ?? result.reason}`);
  return result;
}

const author = await tools.create_agent({ agent: "general", verify, apply: true, prompt: task });
for (let reviews = 1; ; reviews++) {
  const { output: report, apply, notes } = await resultOf(author);
  if (apply) throw new Error(`The work did not land. ${notes.join(" ")}`);
  const prompt = `Review the uncommitted work on this task: ${task}\nIts author reports: ${report}`;
  const { faults } = (await resultOf(await tools.create_agent({ agent: "reviewer", schema, prompt }))).json;
  if (faults.length === 0 || reviews === maxReviews) return { reviews, faults, report };
  await tools.message_agent({ id: author.id, message: `Fix these, then report again:\n${faults.join("\n")}` });
}
