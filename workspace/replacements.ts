/**
 * Works out the files that an apply writes. git sees files through filters, so the user's bytes on disk are checked
 * too.
 */
import { chmodSync, lstatSync, readFileSync } from "node:fs";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { blobIdOf, duplicate, isMissingFile, isSame } from "./files.ts";
import { git, inBytes, objectFormatOf, withVariables } from "./git.ts";
import { combine, hasSameLines } from "./lines.ts";
import { type Replacement, presentAt } from "./swap.ts";
import { type Difference, MODES, type Name, differences, fileAt, isAbsent, pathOf, withIndex } from "./trees.ts";

/**
 * Puts copies of the files before and after the change from `from` to `to` into `folder`. `from` is the checkout as
 * git sees it now. A conflict is a file with bytes that git does not see, and that the change would destroy.
 */
export async function replacementsFor(
  top: string,
  from: string,
  to: string,
  folder: string,
): Promise<{ replacements: Replacement[]; conflicts: Name[] }> {
  const changes = (await differences(top, from, to)).filter(
    ({ before, after }) => ![before.mode, after.mode].includes(MODES.submodule),
  );
  const scratch = join(folder, "scratch");
  const [theirs, known] = [join(scratch, "theirs"), join(scratch, "known")];
  const hasNewAttributes = changes.some(({ name }) => /(?:^|\/)\.gitattributes$/.test(name));
  await writeOut(
    top,
    to,
    changes.filter(({ after }) => !isAbsent(after)),
    theirs,
    hasNewAttributes,
  );

  const files: (Replacement & { change: Difference })[] = [];
  const filtered = new Set<Difference>();
  for (const [index, change] of changes.entries()) {
    const { name } = change;
    const present = isAbsent(change.before) ? undefined : presentAt(top, name);
    const before = present && join(folder, `before-${index}`);
    const after = isAbsent(change.after) ? undefined : join(folder, `after-${index}`);
    try {
      if (present && before) await duplicate(present, before);
    } catch (error) {
      if (isMissingFile(error)) return { replacements: [], conflicts: [name] };
      throw error;
    }
    if (after) await duplicate(fileAt(theirs, name), after);
    const { id } = change.before;
    if (before && id !== (await blobIdOf(before, objectFormatOf(id)))) filtered.add(change);
    if (before || after) files.push({ name, before, after, change });
  }
  await writeOut(top, from, [...filtered], known, false);

  const conflicts: Name[] = [];
  for (const { name, before, after, change } of files) {
    if (before && filtered.has(change)) {
      const base = `${before}.known`;
      await duplicate(fileAt(known, name), base);
      if (!(await keepsUnseenBytes(top, change, base, before, after))) conflicts.push(name);
      await rm(base);
    }
    if (after && isSpoiledPointer(after)) conflicts.push(name);
    if (before && after) keepPermissions(change, before, after);
  }
  await rm(scratch, { recursive: true, force: true });
  return { replacements: files.map(({ name, before, after }) => ({ name, before, after })), conflicts };
}

/** Writes files of a tree into a folder as a checkout would have them. */
async function writeOut(
  top: string,
  tree: string,
  files: Difference[],
  folder: string,
  byItsAttributes: boolean,
): Promise<void> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
  if (files.length === 0) return;
  await withIndex(top, async (place) => {
    await git(place, ["read-tree", tree]);
    // Git goes by the attributes of its working tree, and where that has none, by those of the index.
    const target = byItsAttributes ? withVariables(place, { GIT_WORK_TREE: folder }) : place;
    const args = ["checkout-index", "-z", "--stdin", ...(byItsAttributes ? [] : [`--prefix=${folder}/`])];
    await git(inBytes(target), args, files.map(({ name }) => name).join("\0"));
  });
}

/**
 * Merges into `after` the bytes of the user's file that git's filters hid from the agent. Returns false if they would
 * be lost.
 */
async function keepsUnseenBytes(
  top: string,
  change: Difference,
  base: string,
  before: string,
  after?: string,
): Promise<boolean> {
  if (await isSame(base, before)) return true;
  if (!after) return hasSameLines(base, before);
  const merged = await combine(base, before, after);
  if (!merged) return false;
  await writeFile(after, merged);
  return change.after.id === (await git(top, ["hash-object", `--path=${pathOf(change.name)}`, "--", after]));
}

/**
 * Whether a file is an edited LFS pointer. An agent on a worker gets only the pointer, so it never saw the contents.
 */
function isSpoiledPointer(file: string): boolean {
  const stats = lstatSync(file);
  const text = stats.isFile() && stats.size < 1_000_000 ? readFileSync(file, "latin1") : "";
  return text.startsWith("version https://git-lfs.github.com/spec/") && !/\noid \S+\nsize \d+\n$/.test(text);
}

/** Keeps the old file's permissions, so that a private file stays private. git records only the executable bit. */
function keepPermissions(change: Difference, before: string, after: string): void {
  const old = lstatSync(before);
  if (!old.isFile() || !lstatSync(after).isFile()) return;
  const executable = change.after.mode === MODES.executable ? (old.mode & 0o444) >> 2 : 0;
  chmodSync(after, change.before.mode === change.after.mode ? old.mode : (old.mode & ~0o111) | executable);
}
