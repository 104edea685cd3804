/** `history` and `clean` on the command line, where pi's own code is not at hand. */
import { homedir } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { messageOf, plain } from "../format.ts";
import { resolveFrom } from "../system/paths.ts";
import { readHistory } from "./history.ts";
import { type Project, findProject } from "./project.ts";

const USAGE = `Usage: pi-supervisor-tree <command>

  history [--json]           This project's agents across sessions: what waits for you, and what they cost
  clean [--dry-run]          Remove applied branches, stale clones and the folders of deleted sessions
  worker [--concurrency N]   Run remote agents. See: worker --help

history and clean find the sessions as pi does, and take its --session-dir <dir> and --agent-dir <dir>.`;

const flag = { type: "boolean" } as const;
const path = { type: "string" } as const;
const OPTIONS = { json: flag, "dry-run": flag, "session-dir": path, "agent-dir": path, help: { ...flag, short: "h" } };

class UsageError extends Error {}

function readArguments(): ReturnType<typeof parseArgs<{ options: typeof OPTIONS; allowPositionals: true }>> {
  try {
    return parseArgs({ options: OPTIONS, allowPositionals: true });
  } catch (error) {
    throw new UsageError(messageOf(error));
  }
}

function projectHere(agentDirFlag?: string, sessionDirFlag?: string): Promise<Project> {
  const cwd = process.cwd();
  const agentDir = resolveFrom(cwd, agentDirFlag || process.env.PI_CODING_AGENT_DIR || join(homedir(), ".pi", "agent"));
  return findProject({ cwd, agentDir, sessionDirs: sessionDirFlag ? [resolveFrom(cwd, sessionDirFlag)] : [] });
}

async function run(): Promise<string> {
  const { values, positionals } = readArguments();
  if (values.help) return USAGE;
  const command = positionals.join(" ");
  if (command !== "history" && command !== "clean") {
    throw new UsageError(command ? `There is no command "${command}".` : "Name a command.");
  }
  const foreign = command === "clean" ? "json" : "dry-run";
  if (values[foreign]) throw new UsageError(`${command} does not take --${foreign}.`);
  const project = await projectHere(values["agent-dir"], values["session-dir"]);
  if (command === "clean") return (await import("./clean.ts")).clean(project, values["dry-run"] ?? false);
  const history = await readHistory(project);
  if (values.json) return (await import("./json.ts")).historyAsJson(history);
  return (await import("./report.ts")).historyAsText(history);
}

// A reader such as `head` may leave early.
process.stdout.on("error", (error: NodeJS.ErrnoException) => {
  if (error.code !== "EPIPE") throw error;
});
try {
  process.stdout.write(`${await run()}\n`);
} catch (error) {
  const isUsage = error instanceof UsageError;
  process.stderr.write(`${plain(messageOf(error))}\n${isUsage ? `\n${USAGE}\n` : ""}`);
  process.exitCode = isUsage ? 2 : 1;
}
