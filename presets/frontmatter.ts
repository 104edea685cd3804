import { createRequire } from "node:module";
import type * as Yaml from "yaml";
import { plain } from "../format.ts";
import { isRecord } from "../system/files.ts";

const require: (name: "yaml") => typeof Yaml = createRequire(import.meta.url);

const KEY = /^["']?([\p{L}_][\p{L}\w .-]{0,80})["']?[ \t]*:(?!\/\/)/u;
/** Keys that must not be lost to an indent or to a second line with the same key. */
const GUARDED_KEY = /^\s*(?:(?:(?:dis)?allowed|excluded?).?)?tools\s*:|^\s*(?:read.?only|permission.?mode)\s*:/i;
/** `tools:` with `-read` on the next line. */
const TIGHT_BULLET = /^[^\S\n]*\n\s*-\w[^,\n]*(?:\n|$)/;
/** How a value starts when it needs a YAML parser: quoted, a collection or a block. */
const STRUCTURED = /^(?:\s*["'[{|>&]|[ \t]*(?:#.*)?\n)/;

/**
 * Frontmatter read key by key, since many agent files are not valid YAML as a whole: a `: ` or an example dialogue in
 * the description must not cost the file its `tools`. Keys match in any case and with any of `_`, `-` or camelCase.
 */
export class Frontmatter {
  readonly body: string;
  /** As they are written. */
  readonly keys: string[] = [];
  readonly #sources = new Map<string, string>();

  /** Undefined for a file that has no frontmatter. */
  static of(text: string): Frontmatter | undefined {
    const opening = /^\s*---[^\S\n]*(?=\n|$)/.exec(text);
    return opening ? new Frontmatter(text.slice(opening[0].length)) : undefined;
  }

  private constructor(text: string) {
    const closing = /\n---[^\S\n]*(?=\n|$)/.exec(text);
    if (!closing) throw new Error("the frontmatter has no closing --- line.");
    this.body = text.slice(closing.index + closing[0].length).trim();
    for (const [written, source] of splitByKey(plain(text.slice(1, closing.index)).split("\n"))) {
      const key = normalKey(written);
      const earlier = this.#sources.get(key) ?? source;
      // A check that a second line replaced would never run, and the agent would pass for verified.
      const mustBeKept = key === "verify" || GUARDED_KEY.test(`${key}:`);
      if (mustBeKept && earlier.trim() !== source.trim()) throw new Error(`${key} is given twice.`);
      if (key === "tools" && TIGHT_BULLET.test(source)) {
        throw new Error('tools has a dash with no space after it. Write "- read" to allow, or use disallowed_tools.');
      }
      this.keys.push(written);
      this.#sources.set(key, source);
    }
  }

  /** A string, or a list or mapping of strings; undefined if the key is absent. `0550` stays text. */
  value(key: string): unknown {
    const source = this.#sources.get(normalKey(key));
    if (source === undefined) return undefined;
    const value = parseStructured(source) ?? source.replace(/(?<=^|\s)#.*/gm, "").trim();
    return value === "null" || value === "~" ? "" : value;
  }

  /** A value meant for reading, in which `#` and brackets are only characters. */
  prose(key: string): string {
    const source = this.#sources.get(normalKey(key)) ?? "";
    const value = parseStructured(source);
    return (typeof value === "string" ? value : source).trim();
  }
}

export function normalKey(key: string): string {
  return key.toLowerCase().replace(/[ _-]/g, "");
}

function splitByKey(lines: string[]): [key: string, source: string][] {
  const indent = Math.max(0, lines.find((line) => /^\s*[^\s#]/.test(line))?.search(/\S/) ?? 0);
  const lastExampleEnd = lines.findLastIndex((line) => line.includes("</example>"));
  const entries: { key: string; lines: string[]; isPlain: boolean }[] = [];
  let inExample = false;
  for (const [index, written] of lines.entries()) {
    const entry = entries.at(-1);
    // A restricting key that is indented by mistake must still take effect.
    const stray: boolean = entry?.isPlain === true && !inExample && GUARDED_KEY.test(written);
    const line: string = stray
      ? written.trimStart()
      : written.slice(Math.min(indent, Math.max(0, written.search(/\S/))));
    const key = inExample ? null : KEY.exec(line);
    if (key) {
      const rest = line.slice(key[0].length);
      entries.push({ key: (key[1] ?? "").trim(), lines: [rest], isPlain: !STRUCTURED.test(`${rest}\n`) });
    } else if (entry) {
      if (!line.startsWith("#")) entry.lines.push(line);
    } else if (/^\s*[^\s#]/.test(line)) {
      throw new Error(`line ${index + 1} of the frontmatter is not "key: value".`);
    }
    const opensAt = line.lastIndexOf("<example>");
    const closesAt = line.lastIndexOf("</example>");
    if (opensAt !== closesAt) inExample = opensAt > closesAt && index < lastExampleEnd;
  }
  return entries.map((entry) => [entry.key, entry.lines.join("\n").trimEnd()]);
}

/** Undefined for plain text, and for what only looks like YAML. */
function parseStructured(source: string): unknown {
  if (!STRUCTURED.test(source)) return undefined;
  // Loaded here because it is slow to load, and most presets are plain lines that never need it.
  const yaml = require("yaml");
  const document = yaml.parseDocument(`key: ${source}`, { schema: "failsafe", uniqueKeys: false, logLevel: "silent" });
  try {
    const parsed: unknown = document.toJS();
    return document.errors.length === 0 && isRecord(parsed) && Object.keys(parsed).length === 1
      ? parsed.key
      : undefined;
  } catch {
    return undefined;
  }
}
