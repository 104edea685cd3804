import { basename, dirname, extname } from "node:path";
import type { ThinkingLevel } from "@earendil-works/pi-agent-core";
import { oneLine } from "../format.ts";
import { Field } from "./fields.ts";
import type { Frontmatter } from "./frontmatter.ts";
import { extensionPath, resolveFrom } from "./paths.ts";

export interface Preset {
  name: string;
  description: string;
  body: string;
  path: string;
  /** As shown: "project", "user", "bundled" or "package foo@1.2.0". */
  source: string;
  /** Undefined: the parent's. */
  tools?: string[];
  disallowedTools: string[];
  /** Undefined: the parent's. */
  skills?: string[];
  /** Real paths. A project preset's are inside the project root. */
  extensions: string[];
  model?: string;
  pinModel: boolean;
  fallbackModels: string[];
  thinking?: ThinkingLevel;
  /** As written, so it may be relative. */
  workingDir?: string;
  spawning: boolean;
  budget?: number;
  timeout?: number;
  maxTurns?: number;
  maxRestarts?: number;
  /** Undefined if the file does not say. */
  worktree?: boolean;
  runner?: "local" | "process" | "remote";
  outputFormat?: "json";
  requiredSections: string[];
  class?: string;
  strictness?: string;
}

const THINKING_LEVELS: readonly ThinkingLevel[] = ["off", "minimal", "low", "medium", "high", "xhigh", "max"];
const EVERYTHING = ["*", "all", "all tools", "inherit", "true"];
const MAX_NAME_LENGTH = 100;

export function fileNameOf(path: string): string {
  return oneLine(basename(path, extname(path)), MAX_NAME_LENGTH);
}

export function nameOf(frontmatter: Frontmatter, path: string): string {
  const name = frontmatter.value("name");
  return (typeof name === "string" && oneLine(name, MAX_NAME_LENGTH)) || fileNameOf(path);
}

/** Throws the cause if a value cannot be used. `projectRoot` confines the preset's extensions. */
export function toPreset(frontmatter: Frontmatter, path: string, source: string, projectRoot?: string): Preset {
  const field = (...keys: string[]): Field => new Field(frontmatter, keys);
  const count = (key: string): number | undefined => field(key).number("a whole number", /^(\d+)$/);
  return {
    name: nameOf(frontmatter, path),
    description: frontmatter.prose("description"),
    body: frontmatter.body,
    path,
    source,
    ...allowlistsOf(field),
    extensions: extensionsOf(field("extensions")).map((entry) =>
      extensionPath(resolveFrom(dirname(path), entry), projectRoot),
    ),
    ...modelOf(field("model"), field("reasoning_effort", "thinking", "effort")),
    pinModel: field("pin_model").flag(),
    workingDir: field("working_dir").text(),
    spawning: field("spawning").flag(),
    // As in a tool call, a limit of 0 is no limit.
    budget: field("budget").number("dollars, such as 0.50", /^\$?(\d+(?:\.\d*)?|\.\d+)$/) || undefined,
    timeout: field("timeout").number("seconds, such as 600", /^(\d+(?:\.\d+)?) ?s?$/) || undefined,
    maxTurns: count("max_turns") || undefined,
    maxRestarts: count("max_restarts"),
    fallbackModels: field("fallback_models").list() ?? [],
    worktree: field("isolation").is("worktree") || (field("worktree").text() ? field("worktree").flag() : undefined),
    runner: field("runner").choice(["local", "process", "remote"]),
    outputFormat: field("output_format").is("json") ? "json" : undefined,
    requiredSections: field("required_sections").list() ?? [],
    class: frontmatter.prose("class") || undefined,
    strictness: frontmatter.prose("strictness") || undefined,
  };
}

export function allowlistsOf(
  field: (...keys: string[]) => Field,
): Pick<Preset, "tools" | "disallowedTools" | "skills"> {
  const skills = field("skills", "skill");
  return {
    ...toolsOf(field("tools"), field("disallowed_tools")),
    skills: skills.is(...EVERYTHING) ? undefined : skills.list(),
  };
}

function toolsOf(tools: Field, disallowed: Field): Pick<Preset, "tools" | "disallowedTools"> {
  const disallowedTools = toolNames(disallowed) ?? [];
  const switches = tools.switches();
  if (!switches) return { tools: tools.is(...EVERYTHING) ? undefined : toolNames(tools), disallowedTools };
  const { on, off } = switches;
  return { tools: on.length > 0 ? on : undefined, disallowedTools: [...disallowedTools, ...off] };
}

/** Commas and spaces both part tool names, except within a scope such as `Bash(git add:*)`. */
function toolNames(field: Field): string[] | undefined {
  const items = field.list();
  if (!items) return undefined;
  const names: string[] = [];
  let depth = 0;
  for (const [piece] of items.join(",").matchAll(/[()]|[\s,]+|[^\s,()]+/g)) {
    if (piece === "(") depth++;
    if (depth > 0) names.push((names.pop() ?? "") + piece);
    else if (/^[^\s,)]/.test(piece)) names.push(piece);
    if (piece === ")" && depth > 0) depth--;
  }
  if (depth > 0) throw new Error("a list of tools has a ( without its ).");
  if (names.some((name) => /^(?:except|but|no|not|without)$/i.test(name))) {
    throw new Error("tools must be a list of names. Put the exceptions in disallowed_tools.");
  }
  return names;
}

/** Other packages also put `true` or names of installed extensions here. A child inherits those anyway. */
function extensionsOf(field: Field): string[] {
  return (field.list() ?? []).filter((entry) => /[/\\]|\.[cm]?[jt]s$/.test(entry));
}

/** As on pi's command line, a model may end in a thinking level: `acme/big:high`. */
export function modelOf(modelField: Field, thinkingField: Field): Pick<Preset, "model" | "thinking"> {
  const model = modelField.text();
  const suffix = THINKING_LEVELS.find((level) => model?.endsWith(`:${level}`));
  return {
    model: suffix ? model?.slice(0, -suffix.length - 1) : model,
    thinking: thinkingOf(thinkingField) ?? suffix,
  };
}

function thinkingOf(field: Field): ThinkingLevel | undefined {
  if (field.is("false", "none")) return "off";
  return field.is("inherit", "true") ? undefined : field.choice(THINKING_LEVELS);
}
