/** What an interactive session does once, soon after it starts. */
import { join } from "node:path";
import { setImmediate as yieldToOthers } from "node:timers/promises";
import { counted, oneLine, someOf } from "../format.ts";
import { isFolder } from "../system/files.ts";
import { lazily } from "../system/lazy.ts";
import { updateLabel } from "./label.ts";
import { type Whereabouts, entriesOf, findProject, foldersIn, topOf } from "./project.ts";

/** Tells of the unapplied work that other sessions have left. `ownFolder` is this session's. */
export async function mentionOf(where: Whereabouts, ownFolder?: string): Promise<string | undefined> {
  // Most starts end at one of the next three checks, with no journal read. Every worktree makes `.git/pi-agent`.
  const dotGit = join(topOf(where.cwd), ".git");
  if (isFolder(dotGit) && !isFolder(join(dotGit, "pi-agent"))) return undefined;
  const project = await findProject(where);
  if (!project.gitDir) return undefined;
  const { Repository, isUnapplied } = await lazily(() => import("./work.ts"));
  const branches = (await Repository.read(project.gitDir)).branches();
  if (branches.every(({ isApplied }) => isApplied)) return undefined;
  const { hasUnappliedWork, readHistory } = await lazily(() => import("./history.ts"));
  const { agents, strays } = await readHistory(project);
  const authors = agents.filter((agent) => hasUnappliedWork(agent) && agent.session.folder !== ownFolder).toReversed();
  const others = strays.filter(isUnapplied);
  const names = [...authors.map(({ name }) => name), ...others.map(({ branch }) => branch)].map((name) =>
    oneLine(name, 50),
  );
  if (names.length === 0) return undefined;
  return `Earlier sessions left unapplied work by ${counted(names.length, "agent")}: ${someOf(names, 3)}. See /agents history.`;
}

/** Folders that version 0.1 made have no label, and are removed with their sessions only once they have one. */
export async function labelEarlierFolders({ sessionDirs }: Whereabouts): Promise<void> {
  for (const folder of foldersIn([...new Set(sessionDirs)].flatMap(entriesOf))) {
    updateLabel(folder);
    await yieldToOthers();
  }
}
