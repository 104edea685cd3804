// Reviews every changed file in parallel, and returns only the findings.
const schema = {
  type: "object",
  properties: { findings: { type: "array", items: { type: "string" } } },
  required: ["findings"],
};

const listing = await tools.bash({
  command: "git diff -z --name-only --relative --diff-filter=d HEAD && git ls-files -z --others --exclude-standard",
});
if (listing.exit_code !== 0) throw new Error(listing.output);
const files = listing.output.split("\0").filter(Boolean);
if (files.length === 0) return "Nothing has changed.";

const agents = await Promise.all(
  files.map((file) => tools.create_agent({ agent: "reviewer", schema, prompt: `Find the faults in ${file}.` })),
);
const { results } = await tools.wait_for_agent({ ids: agents.map(({ id }) => id) });

return files.map((file, index) => {
  const { json, cause, reason } = results[agents[index].id];
  return json ? { file, findings: json.findings } : { file, notReviewed: cause ?? reason };
});
