/** `pi-supervisor-tree clean`. */
import { counted, plain } from "../format.ts";
import { type CleanedClone, cleanClones } from "../remote/caches.ts";
import { type KeepReason, cleanBranches, cleanRemains } from "./clean-branches.ts";
import { hasUnappliedWork, readHistory } from "./history.ts";
import { updateLabel } from "./label.ts";
import type { Project } from "./project.ts";
import { type Swept, sweep } from "./sweep.ts";
import { isUnapplied } from "./work.ts";

type Reason = NonNullable<KeepReason | CleanedClone["kept"] | Swept["kept"]>;

const REASONS: Record<Reason, string> = {
  inUse: "it is checked out, or its agent or an apply has not ended",
  leftovers: "it has work that applying left out",
  onlyInParent: "it was applied only to its parent's worktree",
  builtOn: "a branch that stays is built on it",
  unknown: "no session here shows that it was applied to your own files",
  worker: "a worker is running",
  borrowed: "a kept checkout needs it",
  locked: "a pi has it open",
  moved: "its session was moved or renamed. Move the folder along",
  work: "unapplied work needs it",
  unreadable: "it is damaged, or cannot be read or changed",
};

/** Returns what to tell the person. */
export async function clean(project: Project, isDryRun: boolean): Promise<string> {
  const history = await readHistory(project);
  const branches = await cleanBranches(history, isDryRun);
  const remains = await cleanRemains(history, branches, isDryRun);
  const clones = await cleanClones(project.agentDir, isDryRun);
  if (!isDryRun) for (const folder of new Set(history.agents.map(({ session }) => session.folder))) updateLabel(folder);
  const folders = await sweep(project, { isDryRun });

  const lineOn = (what: string, kept?: Reason): string =>
    kept ? `Kept ${what}: ${REASONS[kept]}.` : `${isDryRun ? "Would remove" : "Removed"} ${what}`;
  const lines = [
    ...branches.map(({ branch, kept }) => lineOn(`the applied branch ${branch}`, kept)),
    ...remains.map((dir) => lineOn(`the closed worktree ${dir}`)),
    ...clones.map(({ dir, kept }) => lineOn(`the worker's clone ${dir}`, kept)),
    ...folders.map(({ folder, kept }) => lineOn(`the deleted session's folder ${folder}`, kept)),
  ];
  if (lines.length === 0) lines.push("Nothing to remove.");
  const strays = history.strays.filter((stray) => isUnapplied(stray) || stray.checkout);
  const unapplied = history.agents.filter(hasUnappliedWork).length + strays.length;
  if (unapplied > 0)
    lines.push(`Kept the unapplied work of ${counted(unapplied, "agent")}: see pi-supervisor-tree history.`);
  return plain(lines.join("\n"));
}
