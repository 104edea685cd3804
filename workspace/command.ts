import { fileURLToPath } from "node:url";
import type { Source } from "./target.ts";

/** A shell command that does `applyWorktree` from any directory. */
export const applyCommand = (source: Source): string => `${applyProgram()} ${argumentsOf(source)}`;

export const undoCommand = (source: Source): string => `${applyProgram()} --undo ${argumentsOf(source)}`;

const argumentsOf = ({ branch, repo, outer }: Source): string => [branch, repo, ...outer].map(quote).join(" ");

/**
 * The program part of the apply and undo commands. It differs by machine, since it uses the runtime that pi runs on.
 */
export function applyProgram(): string {
  const script = fileURLToPath(new URL("apply.js", import.meta.url));
  // In pi's standalone build the executable is pi, and this variable makes it the Bun that it was built with.
  return (process.versions.bun ? "BUN_BE_BUN=1 " : "") + [process.execPath, script].map(quote).join(" ");
}

export function quote(word: string): string {
  return /^[\w@./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
