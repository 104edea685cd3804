/** What a session does for the history without being asked. None of it may fail or hold up the session. */
import { existsSync } from "node:fs";
import { dirname } from "node:path";
import { type ExtensionAPI, type ExtensionContext, getAgentDir } from "@earendil-works/pi-coding-agent";
import { folderOf } from "../host/config.ts";
import type { TreeState } from "../host/state.ts";
import { lazily } from "../system/lazy.ts";
import { updateLabel } from "./label.ts";
import type { Whereabouts } from "./project.ts";

/** Long enough for pi's first frame, and for the first requests of a prompt given at start. */
const DELAY_MS = 500;

interface Start {
  pi: ExtensionAPI;
  ctx: ExtensionContext;
  /** Aborts before `ctx` goes stale. */
  signal: AbortSignal;
  agents: Pick<TreeState["agents"], "subscribe">;
  isReload: () => boolean;
  sweepOnce: (ctx: ExtensionContext) => Promise<unknown>;
}

export function whereaboutsOf({ cwd, sessionManager }: ExtensionContext): Whereabouts {
  const file = sessionManager.getSessionFile();
  return { cwd, agentDir: getAgentDir(), sessionDirs: file ? [sessionManager.getSessionDir(), dirname(file)] : [] };
}

export async function sweepFrom(ctx: ExtensionContext): Promise<void> {
  const where = whereaboutsOf(ctx);
  await (await lazily(() => import("./sweep.ts"))).sweep(where);
}

export function startChores(start: Start): void {
  const { ctx, signal, isReload, sweepOnce } = start;
  if (signal.aborted) return;
  keepLabel(start);
  const where = whereaboutsOf(ctx);
  const folder = folderOf(ctx);
  const { hasUI } = ctx;
  const isNew = !existsSync(ctx.sessionManager.getSessionFile() ?? "");

  const chores = async (): Promise<void> => {
    await sweepOnce(ctx);
    if (!hasUI || isReload()) return;
    const { labelEarlierFolders, mentionOf } = await lazily(() => import("./welcome.ts"));
    const mention = isNew ? await mentionOf(where, folder) : undefined;
    if (mention && !signal.aborted) ctx.ui.notify(mention, "info");
    await labelEarlierFolders(where);
  };
  const timer = setTimeout(() => void chores().catch(() => {}), DELAY_MS).unref();
  signal.addEventListener("abort", () => clearTimeout(timer));
}

/** Labels the session's folder when its first agent has made it, and again once pi has saved the session. */
function keepLabel({ pi, ctx, signal, agents }: Start): void {
  const folder = folderOf(ctx);
  if (!folder) return;
  const unsaved = { id: ctx.sessionManager.getSessionId(), cwd: ctx.cwd };
  let isFinal = false;
  const update = (): void => {
    if (!isFinal && existsSync(folder)) isFinal = updateLabel(folder, unsaved);
  };
  const unsubscribe = agents.subscribe(({ type }) => {
    if (type !== "spawned") return;
    unsubscribe();
    update();
  });
  signal.addEventListener("abort", unsubscribe);
  signal.addEventListener("abort", update);
  pi.on("turn_end", update);
  update();
}
