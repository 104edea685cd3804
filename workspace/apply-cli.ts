import { isAbsolute } from "node:path";
import { messageOf, oneLine, plain, someOf } from "../format.ts";
import { applyWorktree } from "./apply.ts";
import { undoCommand } from "./command.ts";
import { git } from "./git.ts";
import { type Source, findTarget, targetOf } from "./target.ts";
import { undoApply } from "./undo.ts";

const listed = (paths: string[]): string => paths.map((path) => `\n  ${JSON.stringify(path)}`).join("");

/** A project that was moved or renamed is looked for where the command runs. */
async function located(source: Source): Promise<Source> {
  if (findTarget(source)) return source;
  return { ...source, repo: await git(".", ["rev-parse", "--show-toplevel"]).catch(() => source.repo) };
}

async function run(args: string[]): Promise<string> {
  const [branch, ...rest] = args.filter((word) => word !== "--undo");
  // The command of version 0.1.0 has a commit before the checkouts.
  const [repo, ...outer] = rest.filter((word) => isAbsolute(word));
  if (!branch || !repo) throw new Error("Usage: apply.js [--undo] <branch> <absolute path of the checkout>...");
  const source = await located({ branch, repo, outer });
  if (args.includes("--undo")) {
    const result = await undoApply(source);
    if (result.undone) return `Took ${branch} back out of ${targetOf(source)}`;
    throw new Error(`Nothing was changed: undoing ${branch} conflicts with later edits in${listed(result.conflicts)}`);
  }
  const result = await applyWorktree(source);
  if (result.applied) {
    const files = someOf(result.files.map((path) => oneLine(path))) || "none, it had them already";
    return `Applied ${branch} to ${targetOf(source)}\nFiles changed, not staged or committed: ${files}\nTo undo that, run: ${undoCommand(source)}`;
  }
  const advice = "Send its agent a message: that brings the current files into the agent's worktree, to resolve there.";
  throw new Error(
    `Nothing was changed: ${branch} conflicts with the checkout in${listed(result.conflicts)}\n${advice}`,
  );
}

try {
  process.stdout.write(`${await run(process.argv.slice(2))}\n`);
} catch (error) {
  process.stderr.write(`${plain(messageOf(error))}\n`);
  process.exitCode = 1;
}
