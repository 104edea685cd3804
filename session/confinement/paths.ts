import { readlinkSync } from "node:fs";
import { homedir } from "node:os";
import { join, parse, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { isInside, resolveFrom } from "../../system/paths.ts";

/**
 * Maps a checkout to the worktree that stands in for it. The nearest move above a path applies. A folder that maps to
 * itself is exempt, which is needed because a worktree may lie inside its checkout.
 */
export type Move = [from: string, to: string];

/** As many links as Linux follows before it calls a path a loop. */
const MAX_LINKS = 40;

/** Resolves a path as pi's file tools do: they accept `~` and `file://`. */
export function absolutePath(cwd: string, path: string): string {
  if (path.startsWith("file://") && URL.canParse(path) && !/%2f/i.test(path))
    return fileURLToPath(new URL(new URL(path).pathname, "file:"));
  // On Windows, Git Bash spells `C:/` as `/c/`.
  return resolveFrom(cwd, sep === "\\" ? path.replace(/^\/(?:mnt\/|cygdrive\/)?([a-z])(?:\/|$)/i, "$1:/") : path);
}

function linkAt(path: string): string | undefined {
  try {
    return readlinkSync(path);
  } catch {
    return undefined;
  }
}

/** Where a write to the path would land. Unlike `realpath`, it takes files that do not exist yet, and dangling links. */
export function followLinks(path: string): string {
  let place = parse(path).root;
  const names = path.slice(place.length).split(sep);
  let links = 0;
  for (let name = names.shift(); name !== undefined; name = names.shift()) {
    const next = join(place, name);
    const target = links < MAX_LINKS ? linkAt(next) : undefined;
    if (target === undefined) place = next;
    else {
      links++;
      const { root } = parse(target);
      place = root || place;
      names.unshift(...target.slice(root.length).split(sep));
    }
  }
  return place;
}

/** Normalises a path for comparison: pi's tools accept look-alike spellings, and some systems ignore letter case. */
function folded(path: string): string {
  const plain = path
    .normalize("NFC")
    .replace(/\p{Zs}/gu, " ")
    .replaceAll("\u2019", "'");
  return process.platform === "linux" ? plain : plain.toLowerCase();
}

export const isWithin = (folder: string, path: string): boolean => isInside(folded(folder), folded(path));

export const nearestMove = (moves: Move[], path: string): Move | undefined =>
  moves.filter(([from]) => isWithin(from, path)).toSorted(([a], [b]) => b.length - a.length)[0];

/** The same file in the worktree, if the path as written is in a checkout. */
function moved(moves: Move[], path: string): string | undefined {
  const [from = "", to = ""] = nearestMove(moves, path) ?? [];
  return from === to ? undefined : join(to, ...path.split(sep).slice(from.split(sep).length));
}

/** The same file in the worktree, if an absolute path leads into a checkout, as written or through links. */
export function redirected(moves: Move[], path: string): string | undefined {
  const written = moved(moves, path);
  return moved(moves, followLinks(written ?? path)) ?? written;
}

/** Escapes a text for use in a regular expression. */
export const escaped = (text: string): string => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");

/** The ways in which a text may spell a folder: in full, or from the home directory. */
function spellingsOf(folder: string): string[] {
  const home = [homedir(), followLinks(homedir())].find((each) => folder.startsWith(each + sep));
  if (!home) return [folder];
  return [folder, ...[homedir(), "~", "$HOME", "${HOME}"].map((start) => start + folder.slice(home.length))];
}

/** Replaces each whole mention of a folder in a text, the longest first. */
export function replaceFolders(text: string, moves: Move[]): string {
  const byName = new Map(
    moves.flatMap(([from, to]) => spellingsOf(from).map((name): Move => [name, from === to ? name : to])),
  );
  const names = [...byName.keys()].toSorted((a, b) => b.length - a.length).map(escaped);
  const start = String.raw`(?<=^|[\s'"\x60=:;,(<>|&[{@]|\s-[A-Za-z]|file://)`;
  const end = String.raw`(?=$|[/\s'"\x60:;,)<>|&\]}]|\.(?:\s|$))`;
  return text.replace(new RegExp(`${start}(?:${names.join("|")})${end}`, "g"), (name) => byName.get(name) ?? name);
}
