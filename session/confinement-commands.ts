import { homedir } from "node:os";
import { useInstead } from "../prompts/confinement.ts";
import { type Move, absolutePath, nearestMove, redirected, replaceFolders } from "./confinement-paths.ts";

/** A shell word: quoted parts, escaped characters and plain ones. */
const WORD = /(?:'[^'\n]*'|"[^"\n]*"|\\.|[^\s'"`\\;|&<>()=])+/g;
const HERE_DOCUMENT = /(?<!<)<<(?!<)/;
/** No system takes a longer path. */
const MAX_PATH = 4096;

function unquoted(word: string): string {
  // On Windows a backslash is part of the path.
  const quoting = process.platform === "win32" ? /'([^']*)'|"([^"]*)"|\\( )/g : /'([^']*)'|"([^"]*)"|\\(.)/g;
  return word.replace(quoting, "$1$2$3").replace(/^\$(?:HOME\b|\{HOME\})/, () => homedir());
}

/** The first word of a command that leads into a checkout, however it is spelt, and the path to use instead. */
function wordInCheckout(command: string, moves: Move[], cwd: string): Move | undefined {
  for (const word of new Set(command.match(WORD))) {
    if (word.length > MAX_PATH) continue;
    const path = absolutePath(cwd, unquoted(word));
    const [from, to] = nearestMove(moves, path) ?? [];
    // A link inside the worktree is the agent's to read or remove.
    const instead = (from === undefined || from !== to) && redirected(moves, path);
    if (instead) return [word, instead];
  }
  return undefined;
}

/**
 * A command with the worktree in place of each checkout that it names, or why it may not run. A path that the command
 * computes is not seen here: that takes the sandbox.
 */
export function redirectCommand(
  command: string,
  moves: Move[],
  cwd: string,
): { command: string } | { refusal: string } {
  const exceptions = moves.filter(([from, to]) => from === to);
  const named = moves.filter((move) => replaceFolders(command, [...exceptions, move]) !== command);
  // A here-document is some file's text, and a path that needs quotes cannot be put just anywhere.
  const stuck = named.find(([, to]) => HERE_DOCUMENT.test(command) || !/^[\p{L}\p{N}_@+./-]+$/u.test(to));
  const replaced = replaceFolders(command, moves);
  const left = stuck ?? wordInCheckout(replaced, moves, cwd);
  return left ? { refusal: useInstead(...left) } : { command: replaced };
}
