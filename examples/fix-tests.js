// Gives each failing test file to an agent. A fix lands once it is merged with the others and its test file passes.
const list = "git ls-files -z --cached --others --exclude-standard -- '*.test.js' '*.test.mjs'";
const checkOf = (file) => `node --test './${file.replaceAll("'", `'\\''`)}'`;

const listing = await tools.bash({ command: list });
if (listing.exit_code !== 0) throw new Error(listing.output);
const failing = [];
for (const file of listing.output.split("\0").filter(Boolean)) {
  if ((await tools.bash({ command: checkOf(file) })).exit_code !== 0) failing.push(file);
}
if (failing.length === 0) return "No test file fails.";

const agents = await Promise.all(
  failing.map((file) =>
    tools.create_agent({
      agent: "general",
      prompt: `Fix the code so that ${file} passes. Do not change the tests.`,
      verify: checkOf(file),
      apply: true,
    }),
  ),
);
const { results } = await tools.wait_for_agent({ ids: agents.map(({ id }) => id) });

const fixes = failing.map((file, index) => {
  const { applied, branch, cause, notes } = results[agents[index].id];
  return applied ? { file, applied } : { file, notLanded: cause ?? notes.join(" "), branch };
});
// Each check covered one file, so run them all once.
return { fixes, allPass: (await tools.bash({ command: "node --test" })).exit_code === 0 };
