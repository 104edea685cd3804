import { randomBytes } from "node:crypto";
import { git, lookUp } from "./git.ts";

/** An agent's work: what its branch has changed since `base`. */
export interface Work {
  branch: string;
  base: string;
}

/** The same, pinned to one commit of the branch. */
export interface Span extends Work {
  tip: string;
}

/** Each branch has up to three refs: its tip, its base, and the tip that was last applied. */
const REFS = { tip: "refs/heads/", base: "refs/pi-agent/base/", applied: "refs/pi-agent/applied/" };
const PREFIX = "pi-agent/";

export function refOf(kind: keyof typeof REFS, branch: string): string {
  return REFS[kind] + branch;
}

export function newBranchName(agentName: string): string {
  const words = agentName.toLowerCase().match(/[a-z0-9]+/g) ?? ["agent"];
  return `${PREFIX}${words.join("-").slice(0, 30)}-${randomBytes(4).toString("hex")}`;
}

export async function spanOf(repo: string, { branch, base }: Work): Promise<Span | undefined> {
  const tip = await lookUp(repo, refOf("tip", branch));
  return tip ? { branch, base, tip } : undefined;
}

/** Points the given kind of ref of each branch at its span's tip, all or none. */
export async function record(repo: string, kind: "tip" | "applied", spans: Span[]): Promise<void> {
  const updates = spans.map(
    ({ branch, base, tip }) => `update ${refOf(kind, branch)} ${tip}\nupdate ${refOf("base", branch)} ${base}\n`,
  );
  await git(repo, ["update-ref", "--stdin"], updates.join(""));
}

/** The agents' work that a span includes, going by their tips or by what was last applied of each. */
export async function spansWithin(repo: string, kind: "tip" | "applied", span: Omit<Span, "branch">): Promise<Span[]> {
  const filter = [`--merged=${span.tip}`, `--no-merged=${span.base}`, refOf(kind, PREFIX)];
  const listing = await git(repo, ["for-each-ref", "--format=%(objectname) %(refname)", ...filter]);
  const spans: Span[] = [];
  for (const [, tip = "", ref = ""] of listing.matchAll(/^(\S+) (\S+)$/gm)) {
    const branch = ref.slice(REFS[kind].length);
    const base = await lookUp(repo, refOf("base", branch));
    if (base) spans.push({ branch, base, tip });
  }
  return spans;
}

/** Git refuses if the user has the branch checked out. */
export async function deleteBranch(repo: string, branch: string): Promise<void> {
  if (await lookUp(repo, refOf("tip", branch))) await git(repo, ["branch", "--delete", "--force", "--", branch]);
  await git(repo, ["update-ref", "--stdin"], `delete ${refOf("base", branch)}\ndelete ${refOf("applied", branch)}\n`);
}
