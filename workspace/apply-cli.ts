import { applyWorktree, targetOf } from "./apply.ts";

const [branch, base, repo, ...outer] = process.argv.slice(2);
try {
  if (!branch || !base || !repo) throw new Error("Usage: apply.js <branch> <base> <checkout>...");
  const source = { branch, base, repo, outer };
  const result = await applyWorktree(source);
  if (!result.applied) {
    const files = result.conflicts.map((path) => `\n  ${JSON.stringify(path)}`).join("");
    throw new Error(`Nothing was changed: ${branch} conflicts with the checkout in${files}`);
  }
  process.stdout.write(`Applied ${branch} to ${targetOf(source)}\n`);
} catch (error) {
  process.stderr.write(`${(error as Error).message}\n`);
  process.exitCode = 1;
}
