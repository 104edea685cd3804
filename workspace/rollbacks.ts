/** Finds the user's uncommitted edits that git has taken out of an agent's files, while HEAD stayed or came back. */
import { join } from "node:path";
import { borrowedRefs } from "./clone.ts";
import { restoreLogOf, revertLogOf } from "./hooks.ts";
import { cloneOf } from "./layout.ts";
import { SNAPSHOT_SUBJECT, commitUnder } from "./snapshot.ts";
import { type Survey, textOf } from "./survey.ts";
import { type Difference, type Name, differences, differencesBy, isAbsent } from "./trees.ts";

/** In each rollback, `before` is the version that the agent was given, and `after` the one that it went on from. */
export interface Rollbacks {
  /** From the user's last commit to the snapshot. */
  edits: Map<Name, Difference>;
  /** Set back to a version in the user's history, by `checkout <commit> -- <path>`, `restore`, `revert` or `reset`. */
  older: Difference[];
  /** Taken from another branch. The difference from the user's last commit counts as the agent's work. */
  foreign: Difference[];
  /** Left just as in the user's last commit, by a command that leaves no trace, such as `git apply --reverse`. */
  onDisk: Difference[];
}

export async function findRollbacks(
  { dir, snapshot, tip }: { dir: string; snapshot: string; tip: string },
  { tree, written, moves }: Pick<Survey, "tree" | "written" | "moves">,
): Promise<Rollbacks> {
  const repo = cloneOf(dir);
  const committed = await commitUnder(repo, snapshot);
  if (!committed) return { edits: new Map(), older: [], foreign: [], onDisk: [] };
  const edits = new Map((await differences(repo, committed, snapshot)).map((edit) => [edit.name, edit]));
  const changesAt = async (moment: string): Promise<Difference[]> =>
    (await differences(repo, tip, moment)).filter(({ name }) => edits.has(name));
  const missingIn = (changes: Difference[]): Difference[] => changes.filter(({ after }) => isAbsent(after));

  const moved = moves.flatMap(({ from, to, why }) => (from !== to && /^(?:reset|revert):/.test(why) ? to : []));
  // During a conflict, `git stash create` prints the names of files in place of a commit.
  const restores = textOf(restoreLogOf(dir)).match(/^[0-9a-f]{40,64}$/gm) ?? [];
  const hasReverted =
    moves.some(({ why }) => why.endsWith(`Revert "${SNAPSHOT_SUBJECT}"`)) ||
    [revertLogOf(dir), join(repo, "REVERT_HEAD")].some((file) => textOf(file).includes(snapshot));
  const final = await changesAt(tree);
  const moments: Difference[][] = [];
  for (const moment of new Set([...moved, ...restores, ...(hasReverted ? [committed] : [])]))
    moments.push(await changesAt(moment));
  // A file that the user had deleted comes back untracked, so the log of restores lacks it.
  if (restores.length > 0) moments.push(final.filter(({ before }) => isAbsent(before)));

  const names = moments.flat().map(({ name }) => name);
  const others = [...(await borrowedRefs(dir))].flatMap(([ref, id]) => (ref.startsWith("refs/pi-agent/") ? [] : id));
  const [past, elsewhere] = await Promise.all([
    versionsIn(repo, [committed], names),
    versionsIn(repo, [...others, `^${committed}`], names, ["--remotes"]),
  ]);
  const older = moments.flatMap((changes) => {
    const found = changes.filter(({ after }) => past.has(after.id));
    // A file that is missing may have been deleted on purpose, unless the rest of the user's work went with it.
    return found.length > 0 || changes.length === edits.size ? [...found, ...missingIn(changes)] : [];
  });
  const foreign = moments.flat().flatMap((change) => {
    const edit = edits.get(change.name);
    const { id } = change.after;
    return edit && elsewhere.has(id) && !past.has(id) ? { ...change, after: edit.before } : [];
  });
  const undone = final.filter(
    ({ name, before, after }) =>
      after.id !== before.id && after.id === edits.get(name)?.before.id && !written.includes(name),
  );
  return { edits, older, foreign, onDisk: missingIn(undone).length < undone.length ? undone : [] };
}

/** The ids of the contents that files have had in a range of commits. */
async function versionsIn(repo: string, range: string[], names: Name[], flags: string[] = []): Promise<Set<string>> {
  if (names.length === 0) return new Set();
  const log = ["log", "--raw", "-z", "--no-abbrev", "--no-renames", "--no-follow", "--root", "--format="];
  const input = [...range, "--", ...new Set(names)].join("\n");
  const changes = await differencesBy(repo, [...log, "--ignore-missing", ...flags, "--stdin"], input);
  return new Set(changes.flatMap(({ after }) => (isAbsent(after) ? [] : after.id)));
}
