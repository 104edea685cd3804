/** Reads the journal of a session that may be open in another pi. It takes no lock and writes nothing. */
import { isAbsolute, join } from "node:path";
import { type AgentId, type Status, type Usage, NO_USAGE, addUsage, isSettled } from "../domain.ts";
import { type AgentConfig, type TreeAgent, configOf, worktreeOwnerOf } from "../host/config.ts";
import type { Note } from "../notes.ts";
import { FACT_RULES } from "../session/facts.ts";
import { HEADER, SESSION_FILE, SESSION_LOCK, parse } from "../storage/journal.ts";
import { Lock } from "../storage/lock.ts";
import { Store } from "../storage/store.ts";
import type { StoredEvent } from "../supervisor/events.ts";
import { statusAfter } from "../supervisor/restart.ts";
import { Tree } from "../supervisor/tree.ts";
import type { Worktree } from "../workspace/record.ts";

const TASK_LENGTH = 100;
const STATUS_LINE = '{"type":"status"';

/** The notes on work that applying the branch does not bring into the user's files. */
const LEFTOVERS = new Set<Note["kind"]>(["setAside", "editedCopies"]);

export interface StoredAgent {
  id: AgentId;
  name: string;
  parent?: AgentId;
  preset: string;
  model?: string;
  status: Status;
  own: Usage;
  startedAt: number;
  /** The start of its prompt. */
  task: string;
  cwd: string;
  worktree?: Worktree;
  /** The worktree of an ancestor that it works in. */
  sharedWorktree?: Worktree;
  /** Whether it is known to have changed a file. A shell's changes are known only once a worktree is closed. */
  hasEdits: boolean;
  hasLeftovers: boolean;
}

export interface JournalContents {
  agents: StoredAgent[];
  requests: Spent[];
  /** The header or a line before the last is garbled, so an agent or its worktree may be missing. */
  isDamaged: boolean;
}

type Spent = Extract<StoredEvent, { type: "spent" }>;

/** What is gathered over all of an agent's tasks. */
type Past = Pick<StoredAgent, "startedAt" | "own" | "hasEdits" | "hasLeftovers">;

/** The pi that has the session open. */
export const holderOf = (folder: string): number | undefined => new Lock(join(folder, SESSION_LOCK)).holder();

/** Throws if the file cannot be read, or is in a format that this version does not know. */
export function readJournal(folder: string): JournalContents {
  const store = new Store(
    () => folder,
    () => {},
  );
  const closed = replay(store.lines(SESSION_FILE), false);
  const isAtWork = closed.agents.some(({ status }) => status === "paused") && holderOf(folder) !== undefined;
  return isAtWork ? replay(store.lines(SESSION_FILE), true) : closed;
}

function replay(lines: Iterable<string>, isOpen: boolean): JournalContents {
  const tree = new Tree<AgentConfig>(FACT_RULES, false);
  const pasts = new Map<AgentId, Past>();
  const requests: Spent[] = [];
  let hasHeader = false;
  // A crash can tear the last line, so a bad line is damage only once another follows it.
  let isTorn = false;
  let isDamaged = false;
  for (const line of lines) {
    // Statuses count only while a pi runs the agents, so most are never parsed.
    if (!isOpen && line.startsWith(STATUS_LINE)) continue;
    isDamaged ||= isTorn;
    const event = parse(line) as (StoredEvent<AgentConfig> & Partial<typeof HEADER>) | undefined;
    if (event?.format) {
      checkHeader(event);
      hasHeader = true;
    } else if (event && fold(tree, pasts, event)) {
      if (event.type === "spent" && pasts.has(event.id)) requests.push(event);
    } else isTorn = true;
  }
  const agents: StoredAgent[] = [];
  for (const [id, past] of pasts) {
    const agent = tree.get(id);
    if (agent) agents.push(stored(agent, past, isOpen));
  }
  return { agents, requests, isDamaged: isDamaged || (!hasHeader && (isTorn || agents.length > 0)) };
}

function checkHeader({ format, version }: Partial<typeof HEADER>): void {
  if (format !== HEADER.format) throw new Error("It is not a journal of pi-supervisor-tree.");
  if (version !== HEADER.version) throw new Error("A newer pi-supervisor-tree wrote it. Update this one.");
}

/** Returns false for a line that is JSON, but lacks what an event of its type has. */
function fold(tree: Tree<AgentConfig>, pasts: Map<AgentId, Past>, event: StoredEvent<AgentConfig>): boolean {
  try {
    if (!Number.isFinite(event.at) || (event.type === "spawned" && !event.spec.config)) return false;
    const past = pasts.get(event.id);
    if (event.type === "spent") {
      if (!Number.isFinite(event.usage.cost)) return false;
      // Not through the tree, which would also add each request to every ancestor.
      if (past) past.own = addUsage(past.own, event.usage);
      return true;
    }
    tree.apply(event);
    if (event.type === "spawned")
      pasts.set(event.id, { startedAt: event.at, own: NO_USAGE, hasEdits: false, hasLeftovers: false });
    if (past && event.type === "changed" && !tree.get(event.id)?.facts.worktree) past.hasEdits = true;
    if (past && event.type === "settled") {
      const { files = [], hostNotes = [] } = event.outcome;
      // A path is absolute only if the file is outside the worktree.
      past.hasEdits ||= files.some(({ path }) => !isAbsolute(path));
      past.hasLeftovers ||= hostNotes.some(({ kind }) => LEFTOVERS.has(kind));
    }
    return true;
  } catch {
    return false;
  }
}

function stored(agent: TreeAgent, { startedAt, own, hasEdits, hasLeftovers }: Past, isOpen: boolean): StoredAgent {
  const { id, name, parent, model, spec, facts } = agent;
  const { preset, cwd } = configOf(agent);
  return {
    id,
    name,
    parent: parent?.parent ? parent.id : undefined,
    preset,
    model,
    status: isOpen ? agent.status : statusWhenClosed(agent),
    own,
    startedAt,
    task: spec.prompt.slice(0, TASK_LENGTH).toWellFormed(),
    cwd,
    worktree: facts.worktree,
    sharedWorktree: hasEdits ? worktreeOwnerOf(agent)?.facts.worktree : undefined,
    hasEdits,
    hasLeftovers,
  };
}

/** The status that an agent will have when its session is next opened. */
function statusWhenClosed({ status, stopping }: TreeAgent): Status {
  if (isSettled(status)) return status;
  return stopping ? statusAfter(stopping.kind) : "paused";
}
