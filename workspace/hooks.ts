/** The hooks of an agent's own repository: the user's, and ours, which look after the user's uncommitted work. */
import { readdir } from "node:fs/promises";
import { join } from "node:path";
import { PUSH_REFUSAL } from "../prompts/worktrees.ts";
import { writeWithFolder } from "./clone.ts";
import { quote } from "./command.ts";
import { OUR_EMAIL } from "./git.ts";
import { cloneOf, recordOf } from "./layout.ts";
import { SNAPSHOT_SUBJECT } from "./snapshot.ts";

/** Commits of the files as they were after each `git checkout <paths>` or `git restore`, which no reflog records. */
export const restoreLogOf = (dir: string): string => recordOf(dir, "restores");

/** The commits that it began to revert. `git revert --no-commit` is in no reflog either. */
export const revertLogOf = (dir: string): string => recordOf(dir, "reverts");

function guardsOf(dir: string): Record<string, string> {
  const reverting = quote(join(cloneOf(dir), "REVERT_HEAD"));
  return {
    "post-checkout": `[ "$3" = 0 ] && { git rev-parse HEAD; git stash create; } >> ${quote(restoreLogOf(dir))} 2>/dev/null`,
    "post-index-change": `[ -f ${reverting} ] && cat ${reverting} >> ${quote(revertLogOf(dir))}`,
    "pre-push": GUARD_PUSH,
  };
}

const GUARD_PUSH = `input=$(cat)
for commit in $(printf '%s\\n' "$input" | cut -d ' ' -f 2); do
  if [ -n "$(git rev-list -1 --author=${OUR_EMAIL} --grep='^${SNAPSHOT_SUBJECT}' "$commit" 2>/dev/null)" ]; then
    echo ${quote(PUSH_REFUSAL)} >&2
    exit 1
  fi
done
[ -z "$input" ] || exec <<END
$input
END`;

/** Each hook runs the first of its name in `folders`. Ours are only needed if the worktree began with a snapshot. */
export async function writeHooks(dir: string, folders: string[], hasSnapshot: boolean): Promise<void> {
  const ours = hasSnapshot ? guardsOf(dir) : {};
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
