import { randomBytes } from "node:crypto";
import { basename } from "node:path";
import { contains, git, lookUp } from "./git.ts";

/** An agent's work, pinned to one commit of its branch: what changed from `base` to `tip`. */
export interface Span {
  branch: string;
  base: string;
  tip: string;
}

/** A branch as it is now, with the tip that was last applied. */
export type Branch = Span & { applied?: string };

/**
 * Each branch has up to three refs: its tip, its base, and the tip that was last applied. None is under `refs/heads/`,
 * which `git push --all` publishes, and git still finds a tip by the name of its branch.
 */
const REFS = { tip: "refs/", base: "refs/pi-agent/base/", applied: "refs/pi-agent/applied/" };
const PREFIX = "pi-agent/";

export function refOf(kind: keyof typeof REFS, branch: string): string {
  return REFS[kind] + branch;
}

export function newBranchName(agentName: string): string {
  const words = agentName.toLowerCase().match(/[a-z0-9]+/g) ?? ["agent"];
  return `${PREFIX}${words.join("-").slice(0, 30)}-${randomBytes(4).toString("hex")}`;
}

/** Every name in a text that has the form that `newBranchName` gives. */
export const branchesNamedIn = (text: string): string[] => text.match(/pi-agent\/[a-z0-9-]+-[0-9a-f]{8}/g) ?? [];

/**
 * A branch's name without the prefix. The agent's repository uses it, as the prefix would clash with a user's
 * `pi-agent` branch.
 */
export const idOf = (branch: string): string => basename(branch);

/** Commits by the names of their refs. The arguments are those of `git for-each-ref`. */
export async function refsIn(repo: string, args: string[]): Promise<Map<string, string>> {
  return parseRefs(await git(repo, ["for-each-ref", "--format=%(objectname) %(refname)", ...args]));
}

export function parseRefs(listing: string): Map<string, string> {
  return new Map([...listing.matchAll(/^(\w+) (.+)$/gm)].map(([, commit = "", ref = ""]) => [ref, commit]));
}

/** A branch as it is now. Version 0.1 kept its tip under `refs/heads/`, where it stays while it is checked out. */
export async function spanOf(repo: string, branch: string): Promise<Branch | undefined> {
  const names = [refOf("base", branch), refOf("applied", branch), refOf("tip", branch), `refs/heads/${branch}`];
  const refs = await refsIn(repo, ["--", ...names]);
  const [base, applied, current, old] = names.map((name) => refs.get(name));
  const tip = current ?? old;
  return base && tip ? { branch, base, tip, ...(applied && { applied }) } : undefined;
}

/** Sets each ref, or deletes it if it has no commit: all or none. */
export async function updateRefs(repo: string, updates: [ref: string, commit?: string][]): Promise<void> {
  const lines = updates.map(([ref, commit]) => (commit ? `update ${ref} ${commit}\n` : `delete ${ref}\n`));
  if (lines.length > 0) await git(repo, ["update-ref", "--stdin"], lines.join(""));
}

/** Points the given kind of ref of each branch at its span's tip. */
export function record(repo: string, kind: "tip" | "applied", spans: Span[]): Promise<void> {
  return updateRefs(
    repo,
    spans.flatMap(({ branch, base, tip }): [string, string][] => [
      [refOf(kind, branch), tip],
      [refOf("base", branch), base],
    ]),
  );
}

/** The agents' work that a span includes, going by their tips or by what was last applied of each. */
export async function spansWithin(
  repo: string,
  kind: "tip" | "applied",
  span: Omit<Span, "branch">,
  except?: string,
): Promise<Span[]> {
  const within = await refsIn(repo, [`--merged=${span.tip}`, `--no-merged=${span.base}`, `${refOf(kind, PREFIX)}*`]);
  if (except) within.delete(refOf(kind, except));
  const bases = within.size > 0 ? await refsIn(repo, [REFS.base]) : undefined;
  return [...within].flatMap(([ref, tip]) => {
    const branch = ref.slice(REFS[kind].length);
    const base = bases?.get(refOf("base", branch));
    return base ? [{ branch, base, tip }] : [];
  });
}

/** The work within a span that has been applied: an earlier run of its agent, or that of an agent before it. */
export async function appliedParts(repo: string, span: Span): Promise<Span[]> {
  const parts = (await spansWithin(repo, "applied", span)).filter(({ tip }) => tip !== span.tip);
  return Promise.all(parts.map(async (part) => ({ ...part, base: (await baseUnder(repo, part)) ?? part.base })));
}

/** The base that an earlier tip had. A merge moves a branch's base, and the old base is the new one's last parent. */
async function baseUnder(repo: string, { base, tip }: Omit<Span, "branch">): Promise<string | undefined> {
  if (await contains(repo, tip, base)) return base;
  const older = (await lookUp(repo, `${base}^2`)) ?? (await lookUp(repo, `${base}^1`));
  return older && baseUnder(repo, { base: older, tip });
}

export function deleteBranch(repo: string, branch: string): Promise<void> {
  return updateRefs(repo, [[refOf("tip", branch)], [refOf("base", branch)], [refOf("applied", branch)]]);
}
