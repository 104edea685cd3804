import { readFileSync, statSync } from "node:fs";
import { messageOf } from "../format.ts";

const MAX_FILE_BYTES = 1024 * 1024;

/** A text file without its BOM and with `\n` line ends. Errors name the file. */
export function readText(path: string): string {
  const stats = statSync(path);
  if (!stats.isFile()) throw new Error(`${path} is not a file.`);
  if (stats.size > MAX_FILE_BYTES) throw new Error(`${path} is over the limit of 1 MB.`);
  const text = new TextDecoder().decode(readFileSync(path));
  if (text.includes("\0")) throw new Error(`${path} is not UTF-8 text. Save it as UTF-8.`);
  return text.replace(/\r\n?/g, "\n");
}

/** The object in a JSON file, or undefined if the file is missing or blank. */
export function readJsonObject(path: string): Record<string, unknown> | undefined {
  const text = stampOf(path) ? readText(path).trim() : "";
  if (!text) return undefined;
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (cause) {
    throw new Error(`${path} is not valid JSON: ${messageOf(cause)}`, { cause });
  }
  if (!isRecord(value)) throw new Error(`${path} must hold a JSON object.`);
  return value;
}

/** Changes whenever the file, or the folder's list of entries, does. Empty if nothing is there. */
export function stampOf(path: string): string {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats ? `${stats.ino}:${stats.size}:${stats.ctimeMs}` : "";
  } catch {
    return "";
  }
}

export function isFolder(path: string): boolean {
  return stampOf(path) !== "" && statSync(path).isDirectory();
}

/** A JSON setting that holds one path or a list of them. */
export function pathList(value: unknown, setting: string): string[] {
  const items: unknown[] = [value ?? []].flat();
  if (items.every((item): item is string => typeof item === "string" && item.trim() !== "")) return items;
  throw new Error(`${setting} must be a list of paths.`);
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}
