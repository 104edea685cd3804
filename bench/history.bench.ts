// How long `pi-supervisor-tree history` takes, and what a long history adds to pi's start. The aim is a second for
// 1,000 sessions of 20 agents, and nothing added.
import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { type Home, PACKAGE, cleanUp, commitProject, gitIn, makeHome, write } from "../rig/home.ts";
import { startModel } from "../rig/model.ts";
import { startPi } from "../rig/pi.ts";
import { bash, calls, create, range, wait } from "../rig/script.ts";
import { type Options, type Sample, printTable, profiling, takeTurns } from "./kit.ts";

const AGENTS = 20;
const WORKTREES = 5;
const REQUESTS = 5;
const REPORT = "A sentence of the report. ".repeat(40);
const HOUR_MS = 3_600_000;

/** Runs one real session, and returns its file. */
async function runAgents(home: Home): Promise<string> {
  const file = join(home.agentDir, "sessions", `-${home.cwd.replaceAll("/", "-")}--`, "first.jsonl");
  const pi = startPi(home, { args: ["--session", file, "-p", "Go."] });
  if ((await pi.finished) !== 0) throw new Error(`pi failed: ${pi.stderr}`);
  return file;
}

/** Each copy is an hour older than the last, and has branches of its own. Four in five of those are applied. */
function copySession(home: Home, file: string, copies: number): void {
  const folderOf = (session: string): string => session.replace(/\.jsonl$/, ".agents");
  const [conversation, journal] = [readFileSync(file), readFileSync(join(folderOf(file), "journal.jsonl"), "utf8")];
  const refs = gitIn(home, ["for-each-ref", "--format=create %(refname) %(objectname)", "refs/pi-agent/"]);
  const tips = refs.split("\n").filter((line) => !line.includes("/base/"));
  const applied = tips.slice(1).join("\n").replaceAll("refs/", "refs/pi-agent/applied/");
  const updates = range(copies).map((copy) => {
    const renamed = (text: string): string => text.replaceAll(/pi-agent\/(a\d+)-/g, `pi-agent/$1-${copy}-`);
    const session = join(dirname(file), `copy-${copy}.jsonl`);
    const older = journal.replaceAll(/"at":(\d+)/g, (_, at: string) => `"at":${Number(at) - copy * HOUR_MS}`);
    writeFileSync(session, conversation);
    mkdirSync(folderOf(session));
    writeFileSync(join(folderOf(session), "journal.jsonl"), renamed(older));
    for (const agent of range(AGENTS)) write(join(folderOf(session), `agent-${agent + 1}.jsonl`), "");
    return renamed(refs + applied);
  });
  gitIn(home, ["update-ref", "--stdin"], updates.join(""));
}

async function measure(home: Home, agents: number, profile?: string): Promise<Sample> {
  const timed = (...args: string[]): { ms: number; out: string } => {
    const began = performance.now();
    const env = { ...home.env, NODE_OPTIONS: profiling(profile) };
    const options = { cwd: home.cwd, env, maxBuffer: Infinity, encoding: "utf8" } as const;
    const out = execFileSync(process.execPath, [join(PACKAGE, "cli.js"), "history", ...args], options);
    return { ms: performance.now() - began, out };
  };
  const [text, json] = [timed(), timed("--json")];
  if ((JSON.parse(json.out) as { agents: unknown[] }).agents.length !== agents) throw new Error("Agents are missing.");
  const began = performance.now();
  const pi = startPi(home);
  await pi.send({ type: "get_state" });
  const start = performance.now() - began;
  await pi.stop();
  return { text: text.ms, json: json.ms, start };
}

export default async function run({ rounds, sizes = [1000], profile }: Options): Promise<void> {
  const spawns = range(AGENTS).map((index) => create(`a${index}`, { worktree: index < WORKTREES }));
  const model = await startModel(({ task, turn }) => {
    if (!task.includes("TASK-")) return turn === 0 ? calls(...spawns, wait()) : "ok";
    return turn < REQUESTS - 1 ? calls(bash(`echo ${turn} > note.txt`)) : REPORT;
  });
  const homes = [0, ...sizes].map((sessions) => ({ sessions, home: makeHome(model) }));
  try {
    for (const { sessions, home } of homes) {
      commitProject(home);
      if (sessions > 0) copySession(home, await runAgents(home), sessions - 1);
    }
    const samples = await takeTurns(homes, rounds, ({ home, sessions }) => measure(home, sessions * AGENTS, profile));
    printTable(
      `The history of sessions of ${AGENTS} agents, ${WORKTREES} of them with branches, medians of ${rounds}`,
      ["Sessions", "history (ms)", "history --json (ms)", "pi's start (ms)"],
      samples.map(({ text, json, start }, index) => [homes[index]?.sessions, text, json, start]),
    );
  } finally {
    for (const { home } of homes) cleanUp(home);
    model.close();
  }
}
