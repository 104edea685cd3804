import { homedir } from "node:os";
import { GLOBAL_GIT_CONFIG, useInstead } from "../prompts/confinement.ts";
import { type Move, absolutePath, isWithin, redirected, replaceFolders } from "./confinement-paths.ts";

/** A shell word: quoted parts, escaped characters and plain ones. */
const WORD = /(?:'[^'\n]*'|"[^"\n]*"|\\.|[^\s'"`\\;|&<>()=])+/g;

/** `git config --global`, with a value to set or with an option that edits. */
const SETS_GLOBAL_CONFIG =
  /\bgit\s+config\s+(?:(?:set|unset)\s+--(?:global|system)\b|--(?:global|system)\s+(?:--(?:add|unset|replace|re\w+-section|edit)|[\w-]+\.\S+[ \t]+(?!\d?>)[^\s;|&)<>`]))/;

function unquoted(word: string): string {
  return word.replace(/'([^']*)'|"([^"]*)"|\\(.)/g, "$1$2$3").replace(/^\$(?:HOME\b|\{HOME\})/, () => homedir());
}

/**
 * A command with the worktree in place of each checkout that it names, or why it may not run. The texts in `kept` stay
 * as they are. A path that the command computes is not seen here: that takes the sandbox.
 */
export function redirectCommand(
  command: string,
  { moves, cwd, kept }: { moves: Move[]; cwd: string; kept: string[] },
): { command: string } | { refusal: string } {
  if (SETS_GLOBAL_CONFIG.test(command)) return { refusal: GLOBAL_GIT_CONFIG };
  const unchanged = [...kept, ...moves.map(([, worktree]) => worktree)];
  const replaced = replaceFolders(command, [...moves, ...unchanged.map((path): Move => [path, path])]);
  // A here-document is some file's text, and a path that needs quotes cannot be put just anywhere.
  const canReplace = !/(?<!<)<<(?!<)/.test(command) && moves.every(([, worktree]) => /^[\w@+./-]+$/.test(worktree));
  const result = canReplace ? replaced : command;

  for (const word of new Set(result.match(WORD))) {
    const path = absolutePath(cwd, unquoted(word));
    const instead = !unchanged.some((folder) => isWithin(folder, path)) && redirected(moves, path);
    if (instead) return { refusal: useInstead(word, instead) };
  }
  const [named] = moves.filter((move) => result !== replaced && replaceFolders(result, [move]) !== result);
  return named ? { refusal: useInstead(...named) } : { command: result };
}
