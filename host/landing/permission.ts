/** A landing writes in the parent's name, so it needs what the parent's own `write` would need at that moment. */
import { lstatSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Obstacle } from "../../notes.ts";
import { EDITING_TOOLS } from "../../presets/tool-names.ts";
import { withoutAdvice } from "../../prompts/advice.ts";
import { untilAborted } from "../../system/deadline.ts";
import type { Worktree } from "../../workspace/record.ts";
import type { TreeAgent } from "../config.ts";
import type { PiConnection } from "../connection.ts";
import type { Policy } from "../policy/policy.ts";
import { outOfBoundsReason } from "../spawn/bounds.ts";
import type { Capabilities } from "../spawn/capabilities.ts";

/** The guards are shown no content of a larger file. */
const MAX_CONTENT_BYTES = 1_000_000;

export interface PermissionParts {
  connection: PiConnection;
  capabilities: Pick<Capabilities, "toolsOf">;
  policy: Pick<Policy, "vetWrite" | "sideOf">;
}

/** Why the parent may not write these files of the checkout `top`, if so. Without paths, only its tools count. */
export async function writeObstacle(
  { connection, capabilities, policy }: PermissionParts,
  agent: TreeAgent,
  { dir, top, paths }: Pick<Worktree, "dir"> & { top: string; paths: string[] },
  signal: AbortSignal,
): Promise<Obstacle | undefined> {
  const { parent = agent } = agent;
  for (const path of paths) {
    const input = { path: join(top, path), content: contentOf(join(dir, path)) };
    const reason =
      outOfBoundsReason(parent, { name: "write", input }) ??
      (await untilAborted(policy.vetWrite(agent, input, top), signal));
    if (reason !== undefined) return { kind: "blocked", path, reason: withoutAdvice(reason) };
  }
  // The extensions never come back if pi is quitting.
  await untilAborted(connection.withExtensions(), signal);
  return capabilities.toolsOf(parent).some((tool) => EDITING_TOOLS.includes(tool)) ? undefined : { kind: "readOnly" };
}

function contentOf(file: string): string {
  try {
    const stats = lstatSync(file);
    return stats.isFile() && stats.size <= MAX_CONTENT_BYTES ? readFileSync(file, "utf8") : "";
  } catch {
    // The work deletes the file, or puts a file in place of its folder.
    return "";
  }
}
