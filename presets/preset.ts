import { basename, dirname, extname } from "node:path";
import type { ThinkingLevel } from "@earendil-works/pi-agent-core";
import { oneLine } from "../format.ts";
import { type RunnerName, RUNNER_NAMES } from "../session/runners.ts";
import { type Checks, checksOf } from "./checks.ts";
import { type Field, fieldsOf } from "./fields.ts";
import type { Frontmatter } from "./frontmatter.ts";
import { type PresetMemory, memoryIn } from "./memory.ts";
import { extensionPath, resolveFrom } from "../system/paths.ts";
import { type Restrictions, isExtensionFile, restrictionsOf } from "./restrictions.ts";

export interface Preset extends Restrictions, Checks {
  name: string;
  description: string;
  body: string;
  path: string;
  /** As shown: "project", "user", "bundled" or "package foo@1.2.0". */
  source: string;
  /** Real paths. A project preset's are inside the project root. */
  extensions: string[];
  model?: string;
  pinModel: boolean;
  fallbackModels: string[];
  thinking?: ThinkingLevel;
  /** As written, so it may be relative. */
  workingDir?: string;
  spawning: boolean;
  maxRestarts?: number;
  /** Undefined if the file does not say. */
  worktree?: boolean;
  runner?: RunnerName;
  memory?: PresetMemory;
  outputFormat?: "json";
  requiredSections: string[];
  class?: string;
  strictness?: string;
}

const THINKING_LEVELS: readonly ThinkingLevel[] = ["off", "minimal", "low", "medium", "high", "xhigh", "max"];
const MAX_NAME_LENGTH = 100;

/** Copilot's `planner.agent.md` is `planner`. */
export function fileNameOf(path: string): string {
  return oneLine(basename(path, extname(path)).replace(/(?<=.)\.(?:agent|chatmode)$/i, ""), MAX_NAME_LENGTH);
}

/** What else a preset answers to: its `aliases`, and its name within its `package`. */
export function aliasesOf(frontmatter: Frontmatter, name: string): string[] {
  const aliases = [frontmatter.value("aliases") ?? frontmatter.value("alias")].flat();
  const packageName = frontmatter.value("package");
  return [...aliases, typeof packageName === "string" && `${packageName}.${name}`]
    .flatMap((alias) => (typeof alias === "string" ? alias.split(",") : []))
    .map((alias) => oneLine(alias, MAX_NAME_LENGTH))
    .filter(Boolean);
}

export function nameOf(frontmatter: Frontmatter, path: string): string {
  const name = frontmatter.value("name");
  return (typeof name === "string" && oneLine(name, MAX_NAME_LENGTH)) || fileNameOf(path);
}

/** Throws the cause if a value cannot be used. `projectRoot` confines the preset's extensions. */
export function toPreset(frontmatter: Frontmatter, path: string, source: string, projectRoot?: string): Preset {
  const fields = fieldsOf(frontmatter.keys, (key) => frontmatter.value(key));
  const { field } = fields;
  const restrictions = restrictionsOf(fields);
  const checks = checksOf(fields);
  const worktree = worktreeOf(field("worktree"), field("isolation"));
  if (checks.apply && worktree === false) throw new Error("apply needs a worktree. Remove worktree: false.");
  // Copilot's `edit` creates files too.
  if (/\.agent\.md$/i.test(path) && restrictions.tools?.includes("edit")) restrictions.tools.push("write");
  const name = nameOf(frontmatter, path);
  const memory = memoryIn(field("memory"), name);
  // `remember` comes with the memory, so a `tools` list that names it must not count it as one that the parent lacks.
  if (memory && restrictions.tools) {
    restrictions.tools = restrictions.tools.filter((entry) => entry.toLowerCase() !== "remember");
  }
  return {
    name,
    description: frontmatter.prose("description"),
    body: frontmatter.body,
    path,
    source,
    ...restrictions,
    ...checks,
    extensions: (field("extensions").list() ?? [])
      .filter(isExtensionFile)
      .map((entry) => extensionPath(resolveFrom(dirname(path), entry), projectRoot)),
    ...modelOf(field("model"), field("reasoning_effort", "thinking", "effort")),
    pinModel: field("pin_model").flag(),
    workingDir: field("working_dir").text(),
    spawning: field("spawning").flag(),
    maxRestarts: field("max_restarts").number("a whole number", /^(\d+)$/),
    fallbackModels: field("fallback_models").list() ?? [],
    worktree,
    runner: field("runner").choice(RUNNER_NAMES),
    memory,
    outputFormat: field("output_format").is("json") ? "json" : undefined,
    requiredSections: field("required_sections").list() ?? [],
    class: frontmatter.prose("class") || undefined,
    strictness: frontmatter.prose("strictness") || undefined,
  };
}

/** A worktree is the only isolation that we offer, so any kind of `isolation` gets one. */
function worktreeOf(worktree: Field, isolation: Field): boolean | undefined {
  if (isolation.raw !== undefined && !isolation.is("", "off", "none", "no", "false")) return true;
  return worktree.text() === undefined ? undefined : worktree.flag();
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
