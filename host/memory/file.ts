/** One `MEMORY.md`: where it is, reading it, and adding to it. */
import { createHash } from "node:crypto";
import { appendFileSync, existsSync, lstatSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { getAgentDir } from "@earendil-works/pi-coding-agent";
import { plain } from "../../format.ts";
import type { PresetMemory } from "../../presets/memory.ts";
import { whileLocked } from "../../storage/lock.ts";
import { readText } from "../../system/files.ts";
import { findProjectRoot, physical, upwardsFrom } from "../../system/paths.ts";

export const MAX_MEMORY_BYTES = 25_000;
const MAX_NOTE_BYTES = 2000;

const SHARED = "agent-memory";
const LOCAL = "agent-memory-local";

/** It is journaled with the agent's config. */
export interface MemoryFile {
  path: string;
  /** The real path of the project that holds the file. Undefined for the user's memory. */
  project?: string;
  /** The file is kept out of git. */
  isLocal?: boolean;
}

/** `cwd` is the main conversation's, so that an agent in a worktree has the real project's memory. */
export function memoryFileOf({ scope, folder }: PresetMemory, cwd: string): MemoryFile {
  if (scope === "user") return { path: join(getAgentDir(), SHARED, folder, "MEMORY.md") };
  const project = physical(findProjectRoot(cwd, getAgentDir(), [SHARED, LOCAL, "agents", "subagents.json"]) ?? cwd);
  const isLocal = scope === "local";
  return { path: join(project, ".pi", isLocal ? LOCAL : SHARED, folder, "MEMORY.md"), project, isLocal };
}

/** The whole file, or nothing if there is none yet. */
export function readMemory(file: MemoryFile): string {
  refuseLinks(file);
  return existsSync(file.path) ? readText(file.path) : "";
}

/** A note as an item of a Markdown list, which names the agent that wrote it. Throws if the note cannot be one. */
export function entryOf(note: string, author: string, now: Date): string {
  const bytes = Buffer.byteLength(note);
  if (bytes > MAX_NOTE_BYTES) throw new Error(`The note is ${bytes} bytes, and the limit is ${MAX_NOTE_BYTES}.`);
  const lines = note.split(/\r\n?|\n/).flatMap((line) => plain(line).trimEnd() || []);
  if (lines.length === 0) throw new Error("The note is empty.");
  // The indent keeps a note's later lines from passing for a heading, or for a line that the user wrote.
  return `- ${now.toISOString().slice(0, 10)}, agent ${author}: ${lines.join("\n  ").trim()}\n`;
}

/** Only ever appends, so that no crash or other writer costs the file anything that it had. */
export function addEntry(file: MemoryFile, entry: string): Promise<void> {
  // The lock stays out of the project, where a snapshot of the user's files would pick it up.
  const key = createHash("sha256").update(file.path).digest("hex").slice(0, 16);
  return whileLocked(join(getAgentDir(), SHARED, `.lock-${key}`), () => Promise.resolve(append(file, entry)));
}

function append(file: MemoryFile, entry: string): void {
  const { path, project, isLocal } = file;
  const known = readMemory(file);
  // An agent that is restarted may repeat its last call.
  if (known.includes(entry)) return;
  const addition = known === "" || known.endsWith("\n") ? entry : `\n${entry}`;
  const size = statSync(path, { throwIfNoEntry: false })?.size ?? 0;
  if (size + Buffer.byteLength(addition) > MAX_MEMORY_BYTES) {
    throw new Error(`${path} is full: its limit is ${MAX_MEMORY_BYTES} bytes, so it needs shortening.`);
  }
  mkdirSync(dirname(path), { recursive: true });
  const ignore = join(dirname(path), ".gitignore");
  if (isLocal && !lstatSync(ignore, { throwIfNoEntry: false })) writeFileSync(ignore, "*\n");
  appendFileSync(path, addition, { mode: project ? 0o666 : 0o600 });
}

/** A link in a repository could lead a read-only agent's notes into any file, and any file's text to a model. */
function refuseLinks({ path, project }: MemoryFile): void {
  if (project === undefined) return;
  for (const place of upwardsFrom(path)) {
    if (place === project) return;
    if (lstatSync(place, { throwIfNoEntry: false })?.isSymbolicLink()) {
      throw new Error(`${place} is a link, and a project's memory follows none.`);
    }
  }
}
