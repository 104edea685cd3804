/** The hooks of an agent's own repository: the user's, and ours, which look after the user's uncommitted work. */
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { PUSH_REFUSAL } from "../prompts/worktrees.ts";
import { writeWithFolder } from "./clone.ts";
import { quote } from "./command.ts";
import { OUR_EMAIL } from "./git.ts";
import { cloneOf, recordOf } from "./layout.ts";

/** Commits of the files as they were after each `git checkout <paths>` or `git restore`, which no reflog records. */
export const restoreLogOf = (dir: string): string => recordOf(dir, "restores");

/** The log of commits that the agent began to revert, since no reflog records `git revert --no-commit`. */
export const revertLogOf = (dir: string): string => recordOf(dir, "reverts");

/** The files that a commit took out of git and left on disk, each followed by a NUL. */
export const untrackLogOf = (dir: string): string => recordOf(dir, "untracked");

const LIST_UNTRACKED = `git diff-tree -r -z --name-only --diff-filter=D 'HEAD@{1}' HEAD 2>/dev/null |
  xargs -0 sh -c 'for file; do [ ! -f "$file" ] || printf "%s\\0" "$file"; done' sh`;

/** `committed` is the commit under the snapshot. A worktree that began without a snapshot needs fewer hooks. */
function guardsOf(dir: string, committed?: string): Record<string, string> {
  const always = { "post-commit": `${LIST_UNTRACKED} >> ${quote(untrackLogOf(dir))}` };
  if (!committed) return always;
  const reverting = quote(join(cloneOf(dir), "REVERT_HEAD"));
  return {
    ...always,
    "post-checkout": `[ "$3" = 0 ] && { git rev-parse HEAD; git stash create; } >> ${quote(restoreLogOf(dir))} 2>/dev/null`,
    "post-index-change": `[ -f ${reverting} ] && cat ${reverting} >> ${quote(revertLogOf(dir))}`,
    "pre-push": guardPush(committed),
  };
}

/** A hook that refuses to push a snapshot. It goes by author, which an amend or a rebase keeps, and not by message. */
const guardPush = (committed: string): string => `input=$(cat)
for commit in $(printf '%s\\n' "$input" | cut -d ' ' -f 2); do
  if [ -n "$(git rev-list -1 --author=${OUR_EMAIL} "$commit" ^${committed} 2>/dev/null)" ]; then
    echo ${quote(PUSH_REFUSAL)} >&2
    exit 1
  fi
done
[ -z "$input" ] || exec <<END
$input
END`;

/** Writes the clone's hooks. Each does our part, and then runs the first hook of the same name in `folders`. */
export async function writeHooks(dir: string, folders: string[], committed?: string): Promise<void> {
  const ours = guardsOf(dir, committed);
  const found = await Promise.all(folders.map((folder) => readdir(folder).catch(() => [])));
  const names = new Set([...Object.keys(ours), ...found.flat().filter((name) => /^[a-z][a-z\d-]+$/.test(name))]);
  const write = (name: string): Promise<void> => {
    const theirs = folders
      .map((folder) => quote(join(folder, name)))
      .map((hook) => `[ -x ${hook} ] && exec ${hook} "$@"`);
    const script = ["#!/bin/sh", ours[name] ?? "", ...theirs, "exit 0\n"].join("\n");
    return writeWithFolder(join(cloneOf(dir), "hooks", name), script, 0o700);
  };
  await Promise.all([...names].map(write));
}
