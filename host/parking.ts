/** Holds a host during a `/reload`. Every version of the package reads this global, so its shapes must not change. */
import { realpathSync } from "node:fs";
import { fileURLToPath } from "node:url";
import type { Agent } from "../domain.ts";
import type { CarriedFiles } from "./files/session-files.ts";

/**
 * How long a host stays parked. If no new load claims it, the package was removed, and its agents must not run unseen.
 */
const PARK_TIMEOUT_MS = 30_000;

/** Which code a host runs: the package in that folder, as it was at that time. */
export interface CodeStamp {
  folder: string;
  loadedAt: number;
}

/** The part of a host that any version of the package may use, even if the host runs another version. */
export interface AnyHost {
  root: Agent;
  code?: CodeStamp;
  close(): Promise<void>;
  /** Closes the host like `close`, but pauses the agents of an unsaved session instead of stopping them. */
  handOver?(): Promise<CarriedFiles | undefined>;
}

export const THIS_CODE: CodeStamp = {
  folder: realpathSync(fileURLToPath(new URL("..", import.meta.url))),
  loadedAt: Date.now(),
};

const PARKED = Symbol.for("pi-supervisor-tree.parked");
const parked = ((globalThis as Record<symbol, unknown>)[PARKED] ??= new Map()) as Map<
  string,
  { host: AnyHost; timer: NodeJS.Timeout }
>;

export const isParked = (sessionId: string): boolean => parked.has(sessionId);

export function park(sessionId: string, host: AnyHost): void {
  const abandon = (): void => {
    if (parked.delete(sessionId)) void host.close();
  };
  parked.set(sessionId, { host, timer: setTimeout(abandon, PARK_TIMEOUT_MS).unref() });
}

export function unpark(sessionId: string): AnyHost | undefined {
  const entry = parked.get(sessionId);
  parked.delete(sessionId);
  clearTimeout(entry?.timer);
  return entry?.host;
}
