import { homedir } from "node:os";
import { useInstead } from "../../prompts/confinement.ts";
import { type Move, absolutePath, nearestMove, redirected, replaceFolders } from "./paths.ts";

/** A shell word: quoted parts, escaped characters and plain ones. */
const WORD = /(?:'[^'\n]*'|"[^"\n]*"|\\.|[^\s'"`\\;|&<>()=])+/g;
const HERE_DOCUMENT = /(?<!<)<<(?!<)/;
const QUOTED = /\\.|'([^']*)'|"((?:\\.|[^"\\])*)"/gs;
const NEEDS_NO_QUOTES = /^[\p{L}\p{N}_@+./-]+$/u;
/** No system takes a longer path. */
const MAX_PATH = 4096;

function unquoted(word: string): string {
  // On Windows a backslash is part of the path.
  const quoting = process.platform === "win32" ? /'([^']*)'|"([^"]*)"|\\( )/g : /'([^']*)'|"([^"]*)"|\\(.)/g;
  return word.replace(quoting, "$1$2$3").replace(/^\$(?:HOME\b|\{HOME\})/, () => homedir());
}

/** Finds the first word of a command that leads into a checkout, and returns it with the path to use instead. */
function wordInCheckout(command: string, moves: Move[], cwd: string): Move | undefined {
  const isException = (path: string): boolean => {
    const move = nearestMove(moves, path);
    return move !== undefined && move[0] === move[1];
  };
  const mayLeave = isException(cwd) ? /[/\\~$]|\.\./ : /./;
  for (const word of new Set(command.match(WORD))) {
    if (word.length > MAX_PATH || !mayLeave.test(word)) continue;
    const path = absolutePath(cwd, unquoted(word));
    // A link inside the worktree is the agent's to read or remove.
    const instead = !isException(path) && redirected(moves, path);
    if (instead) return [word, instead];
  }
  return undefined;
}

/**
 * Rewrites a command to name the worktree in place of each checkout, or says why the command may not run. Paths that
 * the command computes as it runs are not seen here; only the sandbox catches those.
 */
export function redirectCommand(
  command: string,
  moves: Move[],
  cwd: string,
): { command: string } | { refusal: string } {
  const exceptions = moves.filter(([from, to]) => from === to);
  const names = (text: string, move: Move): boolean => replaceFolders(text, [...exceptions, move]) !== text;
  // In a here-document or in the middle of a string, the name may be some file's text and no path.
  const texts = [...command.matchAll(QUOTED)].map(([, single, double]) => `_${single ?? double ?? ""}`);
  const prose = HERE_DOCUMENT.test(command) ? command : texts.join("\n");
  const unreplaceable = moves.find((move) => names(NEEDS_NO_QUOTES.test(move[1]) ? prose : command, move));
  const replaced = replaceFolders(command, moves);
  const left = unreplaceable ?? wordInCheckout(replaced, moves, cwd);
  return left ? { refusal: useInstead(...left) } : { command: replaced };
}
