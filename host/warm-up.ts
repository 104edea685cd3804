import { setTimeout as sleep } from "node:timers/promises";
import { DEFAULT_RUNNER } from "../session/runners.ts";
import type { Supervisor } from "../supervisor/supervisor.ts";
import { lazily } from "../system/lazy.ts";
import type { AgentConfig } from "./config.ts";
import type { RehearsalParts } from "./rehearsal.ts";
import type { Backends } from "./run/backends.ts";

/** Long enough for pi to finish its start-up, and for a prompt that started the host to send its request. */
const DELAY_MS = { idle: 50, busy: 100 };

interface Parts extends RehearsalParts {
  supervisor: Pick<Supervisor<AgentConfig>, "tree">;
  backends: Pick<Backends, "get">;
}

let hasRehearsed = false;

/** Loads and compiles what the first spawn needs, while nothing waits for it. That spawn reports any failure. */
export function warmUpSoon(parts: Parts): void {
  warmUp(parts).catch(() => {});
}

async function warmUp(parts: Parts): Promise<void> {
  const { connection, supervisor, backends } = parts;
  const { root } = supervisor.tree;
  const known = root.children.length;
  await sleep(DELAY_MS.idle, undefined, { ref: false });
  if (!connection.now.ctx.isIdle()) await sleep(DELAY_MS.busy, undefined, { ref: false });
  await backends.get(DEFAULT_RUNNER);
  // A real agent has done the same for the code, or is about to.
  if (hasRehearsed || root.liveBelow > 0 || root.children.length > known) return;
  hasRehearsed = true;
  const { rehearse } = await lazily(() => import("./rehearsal.ts"));
  await rehearse(parts);
}
