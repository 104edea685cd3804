import { resolve } from "node:path";
import type { Up } from "../supervisor/runner.ts";
import { READING_TOOLS } from "../presets/tool-names.ts";
import { type Launch, detailIn } from "../session/launch.ts";
import type { Sequence } from "./sequence.ts";

/** pi shows only the tail of a long output, so each update is new from its first line on. Some are skipped. */
const LIVE_BYTES_PER_SECOND = 250_000;

export interface ReportOptions {
  launch: Launch;
  steps: Sequence;
  /** `keep` names files to include even if git ignores them. */
  checkpoint: (keep: string[]) => Promise<void>;
  send: (message: Up) => void;
}

/** Sends a child's messages on in order, with a checkpoint ahead of each that may speak of changed files. */
export function reporter({ launch, steps, checkpoint, send }: ReportOptions): (message: Up) => void {
  const { cwd, contract, hostTools } = launch;
  const keep = new Set(contract?.output ? [resolve(cwd, contract.output)] : []);
  const writes = (tool: string): boolean =>
    !READING_TOOLS.includes(tool) && !hostTools.some(({ name }) => name === tool);
  // Never reset, since a command may leave behind a process that writes later.
  let mayHaveWritten = false;
  let checkpoints = 0;
  let quietUntil = 0;
  return (message) => {
    if (isLiveOutput(message)) {
      if (Date.now() < quietUntil - 1000) return;
      quietUntil = Math.max(quietUntil, Date.now()) + (1000 * JSON.stringify(message).length) / LIVE_BYTES_PER_SECOND;
    }
    if (message.type === "call" && message.name === "vet") mayHaveWritten ||= writes(toolOf(message));
    if (message.type === "changed") keep.add(resolve(launch.inherited.projectDir, message.file.path));
    // Any checkpoint that begins from now on will do, so the results of one turn share one.
    const due = mayHaveWritten && needsFiles(message) ? checkpoints + 1 : 0;
    steps.add(async () => {
      if (checkpoints < due) {
        checkpoints++;
        await checkpoint([...keep]);
      }
      send(message);
    });
  };
}

const toolOf = (call: Extract<Up, { type: "call" }>): string => (call.args as { name: string }).name;

function isLiveOutput(message: Up): boolean {
  const detail = detailIn(message);
  return detail?.kind === "tool" && detail.isError === undefined;
}

/** Whether the root needs the current files first: for a tool result, a new agent's snapshot, a landing or an exit. */
function needsFiles(message: Up): boolean {
  if (message.type === "call") {
    const { name } = message;
    return name === "deliver" || name === "checked" || (name === "tool" && toolOf(message) === "create_agent");
  }
  const detail = detailIn(message);
  if (!detail) return message.type === "exit";
  return (
    detail.kind === "entries" &&
    detail.entries.some((entry) => entry.type === "message" && entry.message.role === "toolResult")
  );
}
