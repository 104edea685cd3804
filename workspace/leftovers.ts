/** What an agent has left that git's index does not show: conflict markers, and its files under ignored names. */
import { textAt } from "./blobs.ts";
import { coveredBy } from "./dependencies-list.ts";
import { copiesIn } from "./dependencies.ts";
import { type Place, git, inBytes, lookUp, records, withVariables } from "./git.ts";
import { cloneOf } from "./layout.ts";
import { type Name, nameOf, pathOf, statAt } from "./trees.ts";
import { identityOf, textOfVersion, versionsIn } from "./versions.ts";

/** A conflict as the agent's git writes it. Those of a landing have other labels, and markers.ts looks for them. */
const OPENING = "<{7} (HEAD|Updated upstream|ours)";
const CLOSING = /^>{7} (?:parent of )?(\S+)/gm;
/** The closing labels of `git stash pop` and `git apply --3way`. All others name a commit. */
const FIXED_LABELS = ["Stashed", "theirs"];

const labelsIn = (text: string): string[] => [...text.matchAll(CLOSING)].map(([, label = ""]) => label);

/**
 * The files in which git has left a conflict since `tip`. `git reset` and `git add` make git forget a conflict, so this
 * goes by the text. Markers that the agent wrote with a file tool, as in a test's data, are its work.
 */
export async function conflictedFiles(dir: string, tip: string, tree: string): Promise<Name[]> {
  const repo = cloneOf(dir);
  const search = ["diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", `-G^${OPENING}`, tip, tree];
  const conflicted: Name[] = [];
  for (const name of records(await git(inBytes(repo), search))) {
    const [given, text] = await Promise.all([textAt(repo, `${tip}:${name}`), textAt(repo, `${tree}:${name}`)]);
    const meant = new Set([...labelsIn(given), ...labelsWritten(dir, name)]);
    const labels = [...new Set(labelsIn(text))].filter((label) => !meant.has(label));
    const isGits = async (label: string): Promise<boolean> =>
      FIXED_LABELS.includes(label) || !!(await lookUp(repo, pathOf(label)).catch(() => undefined));
    if ((await Promise.all(labels.map(isGits))).includes(true)) conflicted.push(name);
  }
  return conflicted;
}

function labelsWritten(dir: string, name: Name): string[] {
  const versions = versionsIn(dir).filter(({ path }) => path === pathOf(name));
  const labels = versions.map((version) => labelsIn(textOfVersion(dir, version)));
  return versions.flatMap(({ by }, index) =>
    by === "tool" ? (labels[index] ?? []).filter((label) => !labels[index - 1]?.includes(label)) : [],
  );
}

/** The ignored files that the agent wrote with a file tool under another name. A copy, such as `.env`, never counts. */
export async function renamedFiles(dir: string, checkout: Place): Promise<Name[]> {
  const identityAt = (name: Name): string | undefined => {
    const stats = statAt(dir, name);
    return stats && identityOf(stats);
  };
  const isCopy = coveredBy(copiesIn({ dir }));
  const gone = new Set(
    versionsIn(dir).flatMap(({ path, by, identity }) =>
      by === "tool" && identity && !isCopy(path) && identityAt(nameOf(path)) !== identity ? identity : [],
    ),
  );
  if (gone.size === 0) return [];
  const place = inBytes(withVariables(checkout, { GIT_LITERAL_PATHSPECS: "0" }));
  const flags = ["-z", "--others", "--ignored", "--exclude-standard"];
  const ignored = await git(place, ["ls-files", ...flags, "--", ":(exclude,glob)**/node_modules/**"]);
  return records(ignored).filter((name) => gone.has(identityAt(name) ?? ""));
}
