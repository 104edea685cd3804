import { fileURLToPath } from "node:url";
import type { Worktree } from "../domain.ts";

/** A shell command that does `applyWorktree` from any directory. */
export function applyCommand({ branch, base, repo, outer }: Worktree): string {
  return [applyProgram(), ...[branch, base.slice(0, 12), repo, ...outer].map(quote)].join(" ");
}

/** The start of that command, which differs from machine to machine. */
export function applyProgram(): string {
  // In pi's standalone build the executable is pi itself.
  const node = process.versions.bun ? "node" : process.execPath;
  const script = fileURLToPath(new URL("apply.js", import.meta.url));
  return [node, script].map(quote).join(" ");
}

function quote(word: string): string {
  return /^[\w@./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
}
