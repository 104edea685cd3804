/** An MCP server's code cannot be read, so only a call's arguments can show that it would act on the user's checkout. */
import { existsSync } from "node:fs";
import type { Worktree } from "../../workspace/record.ts";
import { type Move, absolutePath, redirected, replaceFolders } from "../../session/confinement/paths.ts";

export interface CallFacts {
  input: unknown;
  /** Where the servers run. */
  projectDir: string;
  worktree?: Worktree;
}

const PLACE_NAME =
  /(?:path|file|file_?name|dir|directory|folder|cwd|command)s?$|(?:^|_)(?:source|destination|uri|repo|root)s?$/i;
const WEB_ADDRESS = /^(?!file:)[a-z][\w+.-]*:\/\//i;
/** Without a dot or a slash, a word is no path just because some folder has its name. */
const PATH_LIKE = /[./\\]/;
const MAX_PATH = 4096;

/** Each value with the name that it goes by, also inside a JSON string, in which a proxy tool takes its arguments. */
function* leavesOf(value: unknown, name = ""): Generator<[name: string, value: unknown]> {
  const inner = typeof value === "string" && /^\s*[[{]/.test(value) ? parsed(value) : value;
  if (typeof inner !== "object" || !inner) yield [name, inner];
  else for (const [key, child] of Object.entries(inner)) yield* leavesOf(child, Array.isArray(inner) ? name : key);
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

export function namesPlace({ input, projectDir, worktree }: CallFacts): boolean {
  const checkouts = worktree ? [worktree.repo, ...worktree.outer] : [projectDir];
  const moves = checkouts.map((checkout): Move => [checkout, "elsewhere"]);
  if (worktree) moves.push([worktree.dir, worktree.dir]);

  function isInCheckout(text: string): boolean {
    if (replaceFolders(text, moves) !== text) return true;
    if (text.length > MAX_PATH || !PATH_LIKE.test(text)) return false;
    const path = absolutePath(projectDir, text);
    return existsSync(path) && redirected(moves, path) !== undefined;
  }

  return [...leavesOf(input)].some(([name, value]) => {
    if (typeof value !== "string") return false;
    return (
      (PLACE_NAME.test(name.replace(/(?<=[a-z])(?=[A-Z])/g, "_")) && !WEB_ADDRESS.test(value)) || isInCheckout(value)
    );
  });
}
