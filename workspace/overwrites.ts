/**
 * Finds files in which a command took the user's uncommitted edits out and left no trace in git, as `git show main:a >
 * a` and `git merge -X theirs` do. Only the contents can show that.
 */
import { existsSync } from "node:fs";
import { join } from "node:path";
import { refOf, refsIn } from "./branch.ts";
import { borrowedRefs } from "./clone.ts";
import { textAt } from "./blobs.ts";
import { cloneOf } from "./layout.ts";
import type { Survey } from "./survey.ts";
import { type Difference, MODES, isAbsent, pathOf } from "./trees.ts";
import { hasVersions, textOfVersion, versionsIn } from "./versions.ts";

type Counts = Map<string, number>;

export function countsOf(lines: string[]): Counts {
  const counts: Counts = new Map();
  for (const line of lines) counts.set(line, (counts.get(line) ?? 0) + 1);
  return counts;
}

/** A line without a word, such as a closing brace, could be anybody's. */
const linesOf = (text: string): Counts =>
  countsOf(text.split("\n").flatMap((line) => (/[\w\x80-\xff]/.test(line) ? line.trim() : [])));
const wordsOf = (lines: string[]): string[] => lines.join(" ").match(/[\w\x80-\xff]+/g) ?? [];
/** The lines that are more often in `a` than in `b`. */
const beyond = (a: Counts, b: Counts): string[] => [...a].flatMap(([line, n]) => (n > (b.get(line) ?? 0) ? line : []));

/** What has become of the user's edit in a text. `replaced` has neither the user's lines nor the committed ones. */
type Fate = "kept" | "replaced" | "undone";

/** After a merge, one missing line of the user's is enough to count as undone. */
function fateTest(committedText: string, editedText: string, hasMerged: boolean): (text: string) => Fate {
  const [committed, edited] = [linesOf(committedText), linesOf(editedText)];
  const [added, removed] = [beyond(edited, committed), beyond(committed, edited)];
  return (text) => {
    const lines = linesOf(text);
    const fresh = new Set(beyond(lines, committed));
    const kept = added.filter((line) => fresh.has(line));
    if (hasMerged && kept.length < added.length) return "undone";
    if (kept.length > 0) return "kept";
    if (removed.length > 0) {
      const back = new Set(beyond(lines, edited));
      if (2 * removed.filter((line) => back.has(line)).length >= removed.length) return "undone";
      return added.length > 0 ? "replaced" : "kept";
    }
    // Lines that were only reworded or formatted still have most of their words.
    const [wanted, words] = [wordsOf(added), new Set(wordsOf([...fresh]))];
    const found = wanted.filter((word) => words.has(word));
    return wanted.length > 0 && 2 * found.length <= wanted.length ? "undone" : "kept";
  };
}

const hasMergedIn = (dir: string, { moves, merging }: Survey): boolean =>
  merging !== undefined ||
  existsSync(join(cloneOf(dir), "SQUASH_MSG")) ||
  moves.some(({ why }) => /^(?:merge|pull|cherry-pick|commit \((?:merge|cherry-pick))/.test(why));

/** Whether a command took the user's `edit` out, somewhere in the agent's `change` of the same file. */
export async function wasOverwritten(
  dir: string,
  left: Survey,
  edit: Difference,
  change: Difference,
): Promise<boolean> {
  const repo = cloneOf(dir);
  const entries = [edit.before, edit.after, change.before, change.after];
  if (entries.some((entry) => isAbsent(entry) || entry.mode === MODES.submodule)) return false;
  const versions = versionsIn(dir).filter(({ path }) => path === pathOf(edit.name));
  if (!hasVersions(dir) && left.written.includes(edit.name)) return false;
  const [committed = "", edited = "", first = "", last = ""] = await Promise.all(
    entries.map(({ id }) => textAt(repo, id)),
  );
  const fateIn = fateTest(committed, edited, hasMergedIn(dir, left));
  if (fateIn(first) === "undone" || fateIn(last) === "kept") return false;
  const steps = versions.map((version) => ({ by: version.by, fate: fateIn(textOfVersion(dir, version)) }));
  steps.push({ by: "command", fate: fateIn(last) });
  const sinceKept = steps.slice(steps.findLastIndex(({ fate }) => fate === "kept") + 1);
  if (sinceKept.find(({ fate }) => fate === "undone")?.by !== "command") return false;

  // The work of another agent, which this one applied, has been judged already.
  const [applied, borrowed] = await Promise.all([refsIn(repo, [refOf("applied", "")]), borrowedRefs(dir)]);
  const tips = [...applied].flatMap(([ref, tip]) => (borrowed.get(ref) === tip ? [] : tip));
  const texts = await Promise.all(tips.map((tip) => textAt(repo, `${tip}:${edit.name}`)));
  return !texts.some((text) => text !== "" && fateIn(text) === "undone");
}
