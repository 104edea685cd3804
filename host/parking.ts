/** Where a host waits out a `/reload`. Every version of the package looks here, so the shapes must stay as they are. */
import { realpathSync } from "node:fs";
import { fileURLToPath } from "node:url";
import type { Agent } from "../domain.ts";
import type { CarriedFiles } from "./files/session-files.ts";

/** If no new load takes a reloading host over by then, the package was removed, and its agents must not run unseen. */
const PATIENCE_MS = 30_000;

/** Which code a host runs: the package in that folder, as it was at that time. */
export interface CodeStamp {
  folder: string;
  loadedAt: number;
}

/** All that may be asked of a host that runs other code. */
export interface AnyHost {
  root: Agent;
  code?: CodeStamp;
  close(): Promise<void>;
  /** Closes the host, but pauses even the agents of a session that is not kept. */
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
  const abandon = (): void => void (parked.delete(sessionId) && host.close());
  parked.set(sessionId, { host, timer: setTimeout(abandon, PATIENCE_MS).unref() });
}

export function unpark(sessionId: string): AnyHost | undefined {
  const entry = parked.get(sessionId);
  parked.delete(sessionId);
  clearTimeout(entry?.timer);
  return entry?.host;
}
