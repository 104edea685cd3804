#!/usr/bin/env node
// The `worker` command. It becomes this machine's pi, which loads worker.ts with its own loader and packages.
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";

const USAGE = `Usage: pi-supervisor-tree worker [--concurrency N]

Runs remote agents, N at a time (default 1), with this machine's pi and its credentials.
  TEAM_REDIS_URL    the Redis or Valkey that agents are queued on
  TEAM_GIT_REMOTE   optional: the git remote, if this machine knows it by another URL`;

const near = (path) => fileURLToPath(new URL(path, import.meta.url));

function fail(message) {
  process.stderr.write(`${message}\n`);
  process.exit(2);
}

function readArguments() {
  const options = { concurrency: { type: "string", default: "1" }, help: { type: "boolean", short: "h" } };
  try {
    return parseArgs({ options, allowPositionals: true });
  } catch (error) {
    return fail(`${error.message}\n\n${USAGE}`);
  }
}

const { values, positionals } = readArguments();
if (values.help) {
  process.stdout.write(`${USAGE}\n`);
  process.exit(0);
}
if (positionals.join(" ") !== "worker") fail(USAGE);
if (!/^[1-9]\d{0,3}$/.test(values.concurrency)) {
  fail(`--concurrency takes a whole number from 1 to 9999, not ${JSON.stringify(values.concurrency)}.`);
}
if (process.platform === "win32") fail("A worker needs Linux or macOS.");
if (!process.execve) fail(`A worker needs Node 22.19 or later, as pi does, and this is Node ${process.versions.node}.`);

const folders = [...(process.env.PATH ?? "").split(delimiter).filter(Boolean), near("../node_modules/.bin")];
const pi = folders.map((folder) => join(folder, "pi")).find((path) => existsSync(path));
if (!pi) fail("A worker needs pi, and there is none on the PATH. Run: npm install -g @earendil-works/pi-coding-agent");

const flags = ["--print", "--no-session", "--no-approve", "--no-extensions", "--extension", near("worker.ts")];
process.execve(pi, [pi, ...flags], { ...process.env, PI_AGENT_WORKER_CONCURRENCY: values.concurrency });
