/** What a repository records so that applied branches can be deleted, even if no journal tells of them. */
import { appendFileSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { type Span, idOf, record, spanOf } from "./branch.ts";
import { lookUp } from "./git.ts";

/** The applied branches that were deleted. Without this list, their work could not be told from discarded work. */
const listOf = (gitDir: string): string => join(gitDir, "pi-agent", "removed");

/** Called before the branches' refs are deleted. */
export function noteRemoved(gitDir: string, spans: Span[]): void {
  mkdirSync(dirname(listOf(gitDir)), { recursive: true });
  // The first line end closes a line that a crash has torn.
  appendFileSync(listOf(gitDir), `\n${spans.map(({ branch, base, tip }) => `${branch} ${base} ${tip}\n`).join("")}`);
}

/** By branch, as each was when it was last deleted. */
export function removedSpans(gitDir: string): Map<string, Span> {
  const text = existsSync(listOf(gitDir)) ? readFileSync(listOf(gitDir), "utf8") : "";
  const lines = [...text.matchAll(/^(\S+) (\w{40,}) (\w{40,})$/gm)];
  return new Map(lines.map(([, branch = "", base = "", tip = ""]) => [branch, { branch, base, tip }]));
}

export async function noteIfApplied(gitDir: string, branch: string): Promise<void> {
  const span = await spanOf(gitDir, branch);
  if (span && span.applied === span.tip) noteRemoved(gitDir, [span]);
}

/** Brings a deleted branch back as applied, so that a continued agent builds on its own work. Returns the tip. */
export async function restoreRemoved(gitDir: string, branch: string): Promise<string | undefined> {
  const span = removedSpans(gitDir).get(branch);
  if (!span || !(await lookUp(gitDir, `${span.tip}^{commit}`))) return undefined;
  await record(gitDir, "applied", [span]);
  await record(gitDir, "tip", [span]);
  return span.tip;
}

/** An empty file that marks a branch whose history has work that applying it leaves out. */
export const setAsideMarkOf = (gitDir: string, branch: string): string =>
  join(gitDir, "pi-agent", "set-aside", idOf(branch));
