/** What an interactive session does once, soon after it starts. */
import { setImmediate as yieldToOthers } from "node:timers/promises";
import { counted, oneLine, someOf } from "../format.ts";
import { lazily } from "../system/lazy.ts";
import { updateLabel } from "./label.ts";
import { type Whereabouts, entriesOf, findProject, foldersIn } from "./project.ts";
import { Repository, isUnapplied } from "./work.ts";

/** Tells of the unapplied work that other sessions have left. `ownFolder` is this session's. */
export async function mentionOf(where: Whereabouts, ownFolder?: string): Promise<string | undefined> {
  const project = await findProject(where);
  // Most starts end here, with no journal read.
  if (!project.gitDir) return undefined;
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
