import { readFileSync, statSync } from "node:fs";
import { dirname, resolve } from "node:path";
import type { Extension } from "@earendil-works/pi-coding-agent";

/** What an extension can do, judged from its source. The source is read only when one of its tools is in question. */
export interface Reach {
  /** The extension uses the directory that pi started in. */
  isBoundToPi: boolean;
  /** The extension can touch files or start processes, or imports a module that might. */
  reachesMachine: boolean;
  startsPi: boolean;
}

const MAX_FILES = 200;
const IMPORT = /\b(?:from|import|require)\s*\(?\s*["']([^"'\n]+)["']/g;
const HARMLESS_IMPORT =
  /^(?:@earendil-works\/|@mariozechner\/|(?:@sinclair\/)?typebox|zod|(?:node:)?(?:assert|buffer|crypto|events|https?|os|path|stream|timers|url|util)(?:\/|$))/;
/** A regular expression's `exec` takes one argument, and hardly ever a literal. */
const BOUND_TO_PI = /\bprocess\.cwd\(|\bexec\(\s*["'`]|\bexec\([^()]*,/;
const USES_PI_TOOLS = /\bcreate(?:Local)?(?:Bash|PowerShell|Edit|Write|Coding)\w*\(|getBuiltinModule|\bBun\./;
export const STARTS_PI = /\bcreateAgentSession\w*\)?\(|["']--mode["'],\s*["'](?:json|rpc)["']/;

const UNKNOWN: Reach = { isBoundToPi: true, reachesMachine: true, startsPi: false };
const known = new WeakMap<Extension, Reach>();

export function reachOf(extension: Extension | undefined): Reach {
  if (!extension) return UNKNOWN;
  const reach = known.get(extension) ?? readReach(extension.resolvedPath);
  known.set(extension, reach);
  return reach;
}

function fileAt(path: string): string | undefined {
  const stem = path.replace(/\.js$/, "");
  const spellings = [path, ...[".ts", ".js", "/index.ts", "/index.js"].map((ending) => stem + ending)];
  return spellings.find((each) => statSync(each, { throwIfNoEntry: false })?.isFile());
}

/** The text of an extension's entry file, or none if it is gone. */
export function sourceAt(path: string): string | undefined {
  try {
    const file = fileAt(path);
    return file && readFileSync(file, "utf8");
  } catch {
    return undefined;
  }
}

function readReach(entry: string): Reach {
  const reach: Reach = { isBoundToPi: false, reachesMachine: false, startsPi: false };
  const files = new Set([fileAt(entry) ?? entry]);
  for (const file of files) {
    const source = files.size <= MAX_FILES ? sourceAt(file) : undefined;
    if (source === undefined) return { ...UNKNOWN, startsPi: reach.startsPi };
    reach.isBoundToPi ||= BOUND_TO_PI.test(source);
    reach.reachesMachine ||= USES_PI_TOOLS.test(source);
    reach.startsPi ||= STARTS_PI.test(source);
    for (const [, name = ""] of source.matchAll(IMPORT)) {
      const local = name.startsWith(".") && fileAt(resolve(dirname(file), name));
      if (local) files.add(local);
      else reach.reachesMachine ||= !HARMLESS_IMPORT.test(name);
    }
  }
  return reach;
}
