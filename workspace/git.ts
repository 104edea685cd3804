import { execFile } from "node:child_process";
import { existsSync, realpathSync } from "node:fs";
import { devNull } from "node:os";
import { join } from "node:path";

/**
 * Where git runs: a directory, and the variables that point it at another index or repository. With `latin1`, each
 * character of its input and output is one byte, so names and contents that are not UTF-8 pass unharmed.
 */
export type Place = string | { cwd: string; env?: Record<string, string>; encoding?: "latin1" };

export function withVariables(place: Place, variables: Record<string, string>): Exclude<Place, string> {
  return typeof place === "string" ? { cwd: place, env: variables } : { ...place, env: { ...place.env, ...variables } };
}

export const inBytes = (place: Place): Place => ({ ...withVariables(place, {}), encoding: "latin1" });

/** The author of the commits that this package makes. */
export const OUR_EMAIL = "agent@pi.invalid";

/** git sets these variables when a hook or alias starts pi. They describe that git command, and would mislead ours. */
const MISLEADING =
  /^GIT_(DIR|COMMON_DIR|(IMPLICIT_)?WORK_TREE|INDEX_FILE|PREFIX|NAMESPACE|QUARANTINE_PATH|.*OBJECT_DIRECTOR.*|.*_PATHSPECS)$/;

const NEEDS = "Worktrees need git 2.38 or later";

const SETTINGS = [
  `core.hooksPath=${devNull}`,
  "core.fsmonitor=false",
  "core.ignoreStat=false",
  "core.quotePath=false",
  "core.safecrlf=false",
  "core.splitIndex=false",
  "merge.directoryRenames=false",
  "safe.bareRepository=all",
  "submodule.recurse=false",
].flatMap((setting) => ["-c", setting]);

const ENVIRONMENT = {
  GIT_AUTHOR_NAME: "pi agent",
  GIT_AUTHOR_EMAIL: OUR_EMAIL,
  GIT_COMMITTER_NAME: "pi agent",
  GIT_COMMITTER_EMAIL: OUR_EMAIL,
  GIT_LITERAL_PATHSPECS: "1",
  GIT_TERMINAL_PROMPT: "0",
  LC_ALL: "C",
};

/** Runs git without a shell or hooks. Exit code 1 is how plumbing says "no"; any higher one throws. */
export function askGit(place: Place, args: string[], input = ""): Promise<{ yes: boolean; out: string; err: string }> {
  const { cwd, env, encoding: asked } = withVariables(place, {});
  const encoding: BufferEncoding = asked ?? "utf8";
  const inherited = Object.fromEntries(Object.entries(process.env).filter(([name]) => !MISLEADING.test(name)));
  const options = {
    cwd,
    env: { ...inherited, ...ENVIRONMENT, ...env },
    encoding,
    maxBuffer: Infinity,
    windowsHide: true,
  };
  return new Promise((resolve, reject) => {
    const child = execFile("git", [...SETTINGS, ...args], options, (error, out, err) => {
      if (!error || error.code === 1) resolve({ yes: !error, out: out.replace(/\n$/, ""), err });
      else if (error.code !== "ENOENT") reject(failure(args, err || error.message));
      else if (existsSync(cwd)) reject(new Error(`${NEEDS}, and there is no git on the PATH.`));
      else reject(new Error(`The directory ${cwd} does not exist.`));
    });
    // Git may exit before it has read its input; the exit code tells why.
    child.stdin?.on("error", () => {}).end(input, encoding);
  });
}

/** Git's output, less the final newline. Throws git's own message unless it succeeds. */
export async function git(place: Place, args: string[], input?: string): Promise<string> {
  const { yes, out, err } = await askGit(place, args, input);
  if (!yes) throw failure(args, err);
  return out;
}

function failure(args: string[], cause: string): Error {
  return new Error(`git ${args[0]} failed: ${cause.trim()}`);
}

/** An older git can make a worktree, but has no `merge-tree --write-tree` to apply it with. */
export async function checkVersion(cwd: string): Promise<void> {
  const [version, major, minor] = /(\d+)\.(\d+)[.\d]*/.exec(await git(cwd, ["version"])) ?? [];
  const isTooOld = Number(major) < 2 || (Number(major) === 2 && Number(minor) < 38);
  if (isTooOld) throw new Error(`${NEEDS}, and this is git ${version}.`);
}

/** The records of a `-z` output. */
export function records(output: string): string[] {
  return output.split("\0").filter(Boolean);
}

/** The object that a revision names, if any. */
export async function lookUp(place: Place, revision: string): Promise<string | undefined> {
  const { yes, out } = await askGit(place, ["rev-parse", "--quiet", "--verify", "--end-of-options", revision]);
  return yes ? out : undefined;
}

export const isObjectId = (text: string): boolean => /^[0-9a-f]{40,64}$/.test(text);

/** The hash function of the repository that this object id is from. */
export const objectFormatOf = (id: string): string => (id.length > 40 ? "sha256" : "sha1");

const REMEMBER_MS = 3000;
const answers = new Map<string, Promise<string>>();

/** Asks git about objects. Their ids fix the answer, so the steps of one job share it instead of each starting git. */
export function gitAbout(objects: string[], place: Place, args: string[]): Promise<string> {
  if (!objects.every(isObjectId)) return git(place, args);
  return answers.get(args.join(" ")) ?? remember(args, git(place, args));
}

function remember(args: string[], answer: Promise<string>): Promise<string> {
  const key = args.join(" ");
  const forget = (): boolean => answers.delete(key);
  answers.set(key, answer);
  answer.then(() => setTimeout(forget, REMEMBER_MS).unref(), forget);
  return answer;
}

const treeQuery = (revision: string): string[] => ["rev-parse", "--verify", `${revision}^{tree}`];

export function treeOf(place: Place, revision: string): Promise<string> {
  return gitAbout([revision], place, treeQuery(revision));
}

/** Stores the index as a tree. */
export async function writeTree(place: Place): Promise<string> {
  const tree = await git(place, ["write-tree"]);
  return remember(treeQuery(tree), Promise.resolve(tree));
}

export async function contains(place: Place, commit: string, ancestor: string): Promise<boolean> {
  return commit === ancestor || (await askGit(place, ["merge-base", "--is-ancestor", ancestor, commit])).yes;
}

/** Those of the commits that no other one contains. */
export async function newest(place: Place, commits: string[]): Promise<string[]> {
  const distinct = [...new Set(commits)];
  if (distinct.length < 2) return distinct;
  const independent = await git(place, ["merge-base", "--independent", ...distinct]);
  return distinct.filter((commit) => independent.includes(commit));
}

/** Commits a tree, or another commit's tree, and moves no branch. */
export async function commitTree(place: Place, tree: string, parents: string[], message: string): Promise<string> {
  const args = ["commit-tree", "--no-gpg-sign", ...parents.flatMap((parent) => ["-p", parent]), `${tree}^{tree}`];
  const commit = await git(place, args, `${message.replaceAll("\0", "")}\n`);
  const files = answers.get(treeQuery(tree).join(" "));
  if (files) void remember(treeQuery(commit), files);
  return commit;
}

/** The directory that all checkouts of a repository share. */
export async function commonDir(top: string): Promise<string> {
  return ownGitDir(top) ?? git(top, ["rev-parse", "--path-format=absolute", "--git-common-dir"]);
}

/** The usual checkout has its repository in `.git`, and then git need not be started to ask. */
export function ownGitDir(top: string): string | undefined {
  const dir = join(top, ".git");
  return existsSync(join(dir, "objects")) && !existsSync(join(dir, "commondir")) ? realpathSync.native(dir) : undefined;
}
