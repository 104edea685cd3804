/** `session.json` says whose a folder of agents is. Only it can tell a deleted session from one that pi never saved. */
import { closeSync, openSync, readSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { FOLDER_SUFFIX } from "../host/config.ts";
import { HEADER, SESSION_FILE, parse } from "../storage/journal.ts";
import { isRecord, readJsonObject } from "../system/files.ts";

export const LABEL_FILE = "session.json";
/** Room for a header with the longest path that a system allows, twice. */
const HEADER_BYTES = 16_384;

export interface Label {
  id: string;
  cwd: string;
  /** Where the session's file has been seen. Unset until pi has saved the session. */
  savedAs?: string;
}

/** The paths that a folder's session may have. `pi --session` takes a file of any name. */
export function filesOf(folder: string): [usual: string, bare: string] {
  const stem = folder.slice(0, -FOLDER_SUFFIX.length);
  return [`${stem}.jsonl`, stem];
}

function asLabel(value: unknown): Label | undefined {
  const { id, cwd, savedAs } = isRecord(value) ? value : {};
  if (typeof id !== "string" || typeof cwd !== "string") return undefined;
  return typeof savedAs === "string" ? { id, cwd, savedAs } : { id, cwd };
}

/** Undefined if the label is missing or damaged. */
export function readLabel(folder: string): Label | undefined {
  try {
    return asLabel(readJsonObject(join(folder, LABEL_FILE)));
  } catch {
    return undefined;
  }
}

const headerBytes = Buffer.alloc(HEADER_BYTES);

/** The object on a file's first line. Empty if there is none. */
function headerOf(file: string): Record<string, unknown> {
  try {
    const handle = openSync(file, "r");
    try {
      const start = headerBytes.toString("utf8", 0, readSync(handle, headerBytes));
      const header = parse(start.trimStart().split("\n", 1)[0] ?? "");
      return isRecord(header) ? header : {};
    } finally {
      closeSync(handle);
    }
  } catch {
    return {};
  }
}

/** The label that follows from a session's file. Undefined if there is no such session. */
export function labelFrom(file: string): Label | undefined {
  const header = headerOf(file);
  return header.type === "session" ? asLabel({ ...header, savedAs: file }) : undefined;
}

/** The label that follows from the session's file beside a folder, if there is one. */
export function savedLabelOf(folder: string): Label | undefined {
  const [usual, bare] = filesOf(folder);
  return labelFrom(usual) ?? labelFrom(bare);
}

/**
 * Brings a folder's label up to date with its session's file. `unsaved` labels a folder that has neither yet. Returns
 * whether the label now names the file.
 */
export function updateLabel(folder: string, unsaved?: Label): boolean {
  // Nothing is written into a folder of a newer version, or of another program.
  const { format, version } = headerOf(join(folder, SESSION_FILE));
  if (format !== HEADER.format || version !== HEADER.version) return false;
  const known = readLabel(folder);
  const label = savedLabelOf(folder) ?? (known ? undefined : unsaved);
  try {
    if (label && !isDeepStrictEqual(label, known))
      writeFileSync(join(folder, LABEL_FILE), `${JSON.stringify(label)}\n`, { mode: 0o600 });
    return label?.savedAs !== undefined;
  } catch {
    // A folder without a label is never removed, and the journal reports a disk that takes no writes.
    return false;
  }
}
