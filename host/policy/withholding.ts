/** Decides which of the user's tools are withheld from an agent whose parent has them. A doubtful tool is withheld. */
import { basename, dirname } from "node:path";
import type { ToolInfo } from "@earendil-works/pi-coding-agent";
import type { Withholding } from "../../prompts/policy.ts";
import { isReplaceable } from "../../session/tools/calls.ts";
import type { Lent } from "./borrowing.ts";
import { STARTS_PI, reachOf } from "./extension-code.ts";
import { type CallFacts, namesPlace } from "./place-arguments.ts";

/** Where an agent works: beside the user, in a worktree on this machine, or on a worker. */
export type Place = "checkout" | "worktree" | "worker";

const SPAWN_TOOL =
  /sub_?-?agent|^(?:agents?|delegate|(?:spawn|run|launch|start|dispatch|delegate)[_-]?(?:to_)?agents?)$/i;
const SPAWN_WORDS = /\bsub-?agents?\b|\b(?:launch|spawn|start|delegate|dispatch)\w*\b[^.]{0,60}\bagents?\b/i;
const AGENT_WORDS = /\b(?:sub-?)?agents?\b|\bworkflow|\bdelegat/i;
const MODEL_WORDS = /\b(?:models?|LLMs?|sessions?)\b/i;

export const isSpawnTool = ({ name, description }: Pick<ToolInfo, "name" | "description">): boolean =>
  SPAWN_TOOL.test(name) ||
  // A to-do list may have this name too.
  (/^task$/i.test(name) && AGENT_WORDS.test(description)) ||
  (/^(?:launch|spawn|delegate|dispatch)/i.test(description) && SPAWN_WORDS.test(description));

/** An MCP server is a process of its own, whose code cannot be read. */
function isMcp({ info, extension }: Lent): boolean {
  const path = extension?.path ?? "";
  const names = [basename(path), basename(dirname(path))];
  return (
    path === "builtin:mcp" || (info.sourceInfo.origin === "package" && names.some((name) => /\bmcp\b/i.test(name)))
  );
}

export function startsAgents(lent: Lent): boolean {
  const { info, tool, extension } = lent;
  if (isMcp(lent) || isReplaceable(info.name)) return false;
  if (isSpawnTool(info) || STARTS_PI.test(tool.execute.toString())) return true;
  // An extension that starts pi somewhere may have other tools too.
  const isSuspect =
    extension?.tools.size === 1 ||
    /^task$/i.test(info.name) ||
    AGENT_WORDS.test(info.description) ||
    MODEL_WORDS.test(info.description);
  return isSuspect && reachOf(extension).startsPi;
}

function actsOnCheckout(lent: Lent, place: Place, call?: CallFacts): boolean {
  if (isMcp(lent)) return call !== undefined && namesPlace(call);
  const { isBoundToPi, reachesMachine } = reachOf(lent.extension);
  // A remote agent's directory on this machine only follows its worker's, so changes there would be lost.
  const followsAgent = place === "worktree" && /\b(?:ctx|context)\.cwd\b/.test(lent.tool.execute.toString());
  return isBoundToPi || (reachesMachine && !followsAgent);
}

/**
 * Why a call is withheld or, without `call`, the whole tool. `allowed` lists the tools that the user trusts in
 * worktrees.
 */
export function withholdingOf(lent: Lent, place: Place, allowed: string[], call?: CallFacts): Withholding | undefined {
  const { name, annotations } = lent.info;
  // On this machine, replacements for pi's tools have their paths and commands pointed at the agent's directory.
  if (isReplaceable(name)) return place === "worker" ? "actsOnCheckout" : undefined;
  if (startsAgents(lent)) return "startsAgents";
  const isAllowed = allowed.some((each) => (each.endsWith("*") ? name.startsWith(each.slice(0, -1)) : each === name));
  if (place === "checkout" || isAllowed || annotations?.openWorldHint) return undefined;
  return actsOnCheckout(lent, place, call) ? "actsOnCheckout" : undefined;
}
