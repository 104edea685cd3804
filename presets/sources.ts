import { existsSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { messageOf, oneLine } from "../format.ts";
import { isRecord, pathList, readJsonObject } from "../system/files.ts";
import type { OfferedDirectory } from "./offers.ts";
import { findProjectRoot, isInside, resolveFrom, upwardsFrom } from "../system/paths.ts";

export interface SourceOptions {
  cwd: string;
  agentDir: string;
  packages: () => { scope: "user" | "project"; installedPath?: string }[];
  offered: () => OfferedDirectory[];
}

/** A folder of presets, or a single file. */
export interface Source {
  path: string;
  label: string;
  /** Set if the source belongs to the project, and so needs the user's trust. */
  projectRoot?: string;
  /** Why the settings file at `path` gave no folders. */
  problem?: string;
}

const BUNDLED = fileURLToPath(new URL("../agents", import.meta.url));

/** Everywhere that presets come from, in order of precedence. */
export function findSources({ cwd, agentDir, packages, offered }: SourceOptions): Source[] {
  const found = findProjectRoot(cwd, agentDir, ["agents", "subagents.json"]);
  const projectRoot = found ?? cwd;
  const config = join(projectRoot, ".pi");
  const installed = packages();
  const rootsOf = (scope: string): string[] =>
    installed.flatMap((item) => (item.scope === scope && item.installedPath ? [item.installedPath] : []));
  const projectFolders = [...rootsOf("project"), ...(found ? [config] : [])];
  const isProjects = ({ path }: Source): boolean => projectFolders.some((folder) => isInside(folder, path));
  const offers = offered().flatMap((offer) => offeredSources(offer, cwd));
  const project = [
    ...(found ? [{ path: join(config, "agents"), label: "project" }, ...configuredSources(config)] : []),
    ...rootsOf("project").flatMap(packageSources),
    ...offers.filter(isProjects),
  ];
  return [
    ...project.map((source) => ({ ...source, projectRoot })),
    { path: join(agentDir, "agents"), label: "user" },
    ...rootsOf("user").flatMap(packageSources),
    ...offers.filter((source) => !isProjects(source)),
    { path: BUNDLED, label: "bundled" },
  ];
}

function configuredSources(config: string): Source[] {
  const file = join(config, "subagents.json");
  return fromJson(file, ({ paths }) =>
    pathList(paths, `paths in ${file}`).map((path) => ({ path: resolveFrom(config, path), label: "project" })),
  );
}

function packageSources(root: string): Source[] {
  const file = join(root, "package.json");
  return fromJson(file, (manifest) => {
    // The last two are where packages written for pi-subagents declare their agents.
    const sections = [manifest.pi, isRecord(manifest.pi) && manifest.pi.subagents, manifest["pi-subagents"]];
    return sections
      .flatMap((section) => (isRecord(section) ? pathList(section.agents, `agents in ${file}`) : []))
      .map((path) => ({ path: resolve(root, path), label: packageLabel(manifest, root) }));
  });
}

function offeredSources(offer: OfferedDirectory, cwd: string): Source[] {
  const path = resolve(offer.manifest ? dirname(offer.manifest) : cwd, offer.directory);
  const file = offer.manifest ?? [...upwardsFrom(path)].map((folder) => join(folder, "package.json")).find(existsSync);
  if (file === undefined) return [{ path, label: "extension" }];
  return fromJson(file, (manifest) => [{ path, label: packageLabel(manifest, dirname(file)) }]);
}

function packageLabel({ name, version }: Record<string, unknown>, root: string): string {
  const suffix = typeof version === "string" ? `@${version}` : "";
  return oneLine(`package ${typeof name === "string" ? name : basename(root)}${suffix}`, 100);
}

function fromJson(file: string, read: (json: Record<string, unknown>) => Source[]): Source[] {
  try {
    return read(readJsonObject(file) ?? {});
  } catch (error) {
    return [{ path: file, label: "", problem: messageOf(error) }];
  }
}
