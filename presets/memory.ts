/** The `memory` key of a preset. */
import { isRecord } from "../system/files.ts";
import { Field } from "./fields.ts";

const SCOPES = ["user", "project", "local"] as const;

/** `local` is a project's memory that stays out of git. */
export type MemoryScope = (typeof SCOPES)[number];

export interface PresetMemory {
  scope: MemoryScope;
  /** The folder under the scope's own, as a relative path that cannot leave it. */
  folder: string;
}

/** Reads a scope, or `{ scope, path }` as `pi-subagents` writes it. */
export function memoryIn(field: Field, presetName: string): PresetMemory | undefined {
  if (field.is("false", "no", "off", "none")) return undefined;
  const settings = isRecord(field.raw) ? field.raw : { scope: field.raw };
  const scope = new Field("memory", settings.scope ?? field.raw).choice(SCOPES);
  if (!scope) return undefined;
  const names = new Field("memory.path", settings.path).text()?.split("/") ?? [presetName];
  if (settings.path && names.some((name) => name === "" || name === "." || name === "..")) {
    throw new Error("memory.path must name a folder inside agent-memory/, such as reviewer.");
  }
  return { scope, folder: names.map(folderName).join("/") };
}

/** Percent-encodes a leading dot and whatever means something in a path, so that no two names share a folder. */
const folderName = (name: string): string =>
  name.replace(/^\.|[\p{Cc}/\\:*?"<>|%]/gu, (sign) => `%${sign.charCodeAt(0).toString(16).padStart(2, "0")}`);
