/** Handles a `/reload` after a package update: the old host closes, and a new one opens what the old one stored. */
import { readFileSync, readdirSync, statSync } from "node:fs";
import { join } from "node:path";
import { isSettled } from "../domain.ts";
import { descendantsOf } from "../format.ts";
import { type AnyHost, THIS_CODE } from "./parking.ts";
import type { CarriedFiles } from "./files/session-files.ts";

/** What a host of the previous version leaves to its successor. */
export interface Handover {
  /** The agents that were paused for the handover. */
  paused: string[];
  carried?: CarriedFiles;
}

/** Whether a host runs the code now on disk. This goes by ctime, which unlike mtime no installer can set back. */
export function runsThisCode({ code }: AnyHost): boolean {
  if (code?.folder !== THIS_CODE.folder) return false;
  return sourcesIn(code.folder).every((path) => statSync(path).ctimeMs <= code.loadedAt);
}

/** The manifest, and the TypeScript files that it ships. */
function sourcesIn(folder: string): string[] {
  const manifest = join(folder, "package.json");
  const { files } = JSON.parse(readFileSync(manifest, "utf8")) as { files: string[] };
  const shipped = new Set(files.join(" ").split(/[^\w.-]+/));
  const paths = readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    if (!entry.isDirectory() || !shipped.has(entry.name)) return entry.name;
    const names = readdirSync(join(folder, entry.name), { recursive: true, encoding: "utf8" });
    return names.map((name) => join(entry.name, name));
  });
  return [manifest, ...paths.filter((path) => path.endsWith(".ts")).map((path) => join(folder, path))];
}

/** Closes a host of another version, so that new code never meets its objects. */
export async function takeOver(host: AnyHost): Promise<Handover> {
  const paused = descendantsOf(host.root).flatMap(({ id, status }) =>
    isSettled(status) || status === "paused" ? [] : id,
  );
  if (host.handOver) return { paused, carried: await host.handOver() };
  await host.close();
  return { paused };
}
