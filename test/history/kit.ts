import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { PACKAGE } from "../../rig/home.ts";
import type { Scene } from "../../rig/scene.ts";

export const run = (s: Scene, args: string[], { cwd = s.home.cwd, env = {} } = {}) =>
  spawnSync(process.execPath, [join(PACKAGE, "cli.js"), ...args], {
    cwd,
    env: { ...s.home.env, ...env },
    encoding: "utf8",
  });

export const historyOf = (s: Scene, options?: Parameters<typeof run>[2], ...args: string[]) =>
  JSON.parse(run(s, ["history", "--json", ...args], options).stdout);

/** One field of each agent, by the agent's name. */
export const byName = ({ agents }, field: string) =>
  Object.fromEntries(agents.map((agent) => [agent.name, agent[field]]));

export const sessionDirOf = (s: Scene, cwd = s.home.cwd) =>
  join(s.home.agentDir, "sessions", `-${cwd.replaceAll("/", "-")}--`);

/** Stores the session of version 0.1.0 as if it had run in `cwd`. Two of its agents are done, and two are paused. */
export function oldSession(s: Scene, name: string, { cwd = s.home.cwd, dir = sessionDirOf(s, cwd) } = {}) {
  const sample = join(PACKAGE, "test/recovery/samples/version-1");
  const [file, folder] = [join(dir, `${name}.jsonl`), join(dir, `${name}.agents`)];
  const journal = join(folder, "journal.jsonl");
  mkdirSync(dir, { recursive: true });
  cpSync(join(sample, "session.jsonl"), file);
  cpSync(join(sample, "session.agents"), folder, { recursive: true });
  for (const path of [file, journal]) {
    const text = readFileSync(path, "utf8").replaceAll('"/project"', JSON.stringify(cwd));
    writeFileSync(path, text.replace(/(?<="version":3,"id":")[^"]+/, name));
  }
  return { file, folder, journal };
}

export const notices = (s: Scene) =>
  s.pi.events.filter(({ method }) => method === "notify").map(({ message }) => String(message));
