/** Reads and edits git trees without a checkout. */
import { type Stats, lstatSync } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Place, git, gitAbout, inBytes, withVariables, writeTree } from "./git.ts";

/** A path in a tree with one character for each byte, since a file's name need not be UTF-8. */
export type Name = string;

export const nameOf = (path: string): Name => Buffer.from(path).toString("latin1");
export const pathOf = (name: Name): string => Buffer.from(name, "latin1").toString();
export const fileAt = (top: string, name: Name): Buffer => Buffer.from(`${nameOf(top)}/${name}`, "latin1");

/** The folders above a name, outermost first. */
export const foldersOf = (name: Name): Name[] => [...name.matchAll(/\//g)].map(({ index }) => name.slice(0, index));

/** What is at a name in a checkout. Like git, this does not look behind a link to a folder. */
export function statAt(top: string, name: Name): Stats | undefined {
  const stat = (each: Name): Stats | undefined => lstatSync(fileAt(top, each), { throwIfNoEntry: false });
  return foldersOf(name).every((folder) => stat(folder)?.isDirectory()) ? stat(name) : undefined;
}

export const MODES = { absent: "000000", executable: "100755", link: "120000", submodule: "160000" };

export interface Entry {
  mode: string;
  id: string;
}

export interface Difference {
  name: Name;
  before: Entry;
  after: Entry;
}

export const isAbsent = ({ mode }: Entry): boolean => mode === MODES.absent;

export async function differences(repo: Place, from: string, to: string): Promise<Difference[]> {
  return from === to ? [] : parseRaw(await gitAbout([from, to], inBytes(repo), ["diff-tree", "-r", "-z", from, to]));
}

/** Runs a git command that prints raw diffs with `-z`. */
export async function differencesBy(repo: Place, args: string[], input?: string): Promise<Difference[]> {
  return parseRaw(await git(inBytes(repo), args, input));
}

function parseRaw(output: string): Difference[] {
  return [...output.matchAll(/:(\d+) (\d+) (\w+) (\w+) \w+\0([^\0]+)\0/g)].map(
    ([, oldMode = "", mode = "", oldId = "", id = "", name = ""]) => ({
      name,
      before: { mode: oldMode, id: oldId },
      after: { mode, id },
    }),
  );
}

/** The tree with one side of each difference put in. */
export async function patched(
  repo: Place,
  tree: string,
  list: Difference[],
  side: "before" | "after",
): Promise<string> {
  if (list.length === 0) return tree;
  return withIndex(repo, async (place) => {
    await git(place, ["read-tree", tree]);
    const lines = list.map((each) => `${each[side].mode} ${each[side].id}\t${each.name}\0`);
    await git(inBytes(place), ["update-index", "-z", "--index-info"], lines.join(""));
    return writeTree(place);
  });
}

export function emptyTree(repo: Place): Promise<string> {
  return git(repo, ["mktree"]);
}

/** Gives git an empty index of its own for as long as `use` lasts. */
export async function withIndex<T>(repo: Place, use: (place: Place, index: string) => Promise<T>): Promise<T> {
  const scratch = await mkdtemp(join(tmpdir(), "pi-index-"));
  const index = join(scratch, "index");
  try {
    return await use(withVariables(repo, { GIT_INDEX_FILE: index }), index);
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}
