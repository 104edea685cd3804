/** Keeps an agent in its worktree. The host decides the rules; this file applies them, wherever the agent runs. */
import { existsSync } from "node:fs";
import { dirname, relative, resolve } from "node:path";
import type { Skill } from "@earendil-works/pi-coding-agent";
import { EDITING_TOOLS, READING_TOOLS, SHELLS } from "../../presets/tool-names.ts";
import { OUTSIDE_WORKTREE_ROLE, WORKTREE_ROLE, notYours } from "../../prompts/confinement.ts";
import { quote } from "../../workspace/command.ts";
import { gitVariables } from "../../workspace/layout.ts";
import { type WriteRules, sandboxProblem, sandboxWords } from "../../workspace/sandbox.ts";
import { redirectCommand } from "./commands.ts";
import { type Move, absolutePath, followLinks, isWithin, redirected, replaceFolders } from "./paths.ts";

export interface Confinement extends WriteRules {
  /** The root of the nearest worktree: the agent's own, or an ancestor's. */
  dir: string;
  moves: Move[];
  /** True for a fork of a conversation outside any worktree. Its system prompt is cached, so it is left unchanged. */
  keepsPrompt: boolean;
  /** Whether the user wants the sandbox. */
  sandbox: boolean;
  /** The user's command for a new worktree. */
  setup?: string;
}

export const isShell = (tool: string): boolean => SHELLS.includes(tool);

/** The argument names that hold a path, in pi's file tools and, by convention, in other extensions' tools. */
const PATH_KEYS = ["path", "file_path", "filePath"];

/** The absolute path of the file that a tool's path means to an agent. */
export function targetOf(confinement: Pick<Confinement, "moves"> | undefined, cwd: string, path: string): string {
  const absolute = absolutePath(cwd, path);
  if (!confinement) return absolute;
  // Models copy the `@` of pi's file mentions, and some tools drop it.
  const mentioned = /^@[/~.]/.test(path) ? absolutePath(cwd, path.slice(1)) : absolute;
  return redirected(confinement.moves, mentioned) ?? absolute;
}

function isReadOnly({ readOnly, writable }: WriteRules, path: string): boolean {
  const real = followLinks(path);
  const depthIn = (folders: string[]): number =>
    Math.max(0, ...folders.map(followLinks).map((folder) => (isWithin(folder, real) ? folder.length : 0)));
  return depthIn(readOnly) > depthIn(writable);
}

/** Points a tool call's input at the worktree, in place. Returns the reason if the call may not run at all. */
export function redirect(
  confinement: Confinement,
  cwd: string,
  tool: string,
  input: Record<string, unknown>,
): string | undefined {
  if (isShell(tool) && typeof input.command === "string") {
    const result = redirectCommand(input.command, confinement.moves, cwd);
    if ("refusal" in result) return result.refusal;
    input.command = result.command;
  }
  for (const key of PATH_KEYS) {
    const path = input[key];
    if (typeof path !== "string") continue;
    const target = targetOf(confinement, cwd, path);
    const isMoved = target !== absolutePath(cwd, path);
    const mayWrite = EDITING_TOOLS.includes(tool) || (isMoved && !READING_TOOLS.includes(tool));
    if (mayWrite && isReadOnly(confinement, target)) return notYours(path);
    if (isMoved) input[key] = target;
  }
  return undefined;
}

/**
 * git sets these variables when a hook or alias starts pi. They would point the agent's git at the user's repository.
 */
const GIT_LOCATION_VARIABLES = ["GIT_DIR", "GIT_COMMON_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY"];

/** Search paths such as `PYTHONPATH` may lead into the checkout, and the agent would then test the user's code. */
function searchPaths({ moves }: Confinement): string[] {
  return Object.entries(process.env).flatMap(([name, value = ""]) => {
    const own = /^\w*PATH$/.test(name)
      ? value.split(":").flatMap((entry) => (entry.startsWith("/") && redirected(moves, entry)) || [])
      : [];
    const found = own.filter((entry) => existsSync(entry));
    // A variable that holds one path may not be a list at all.
    const rest = value.includes(":") || name === "PATH" ? `:"$${name}"` : "";
    return found.length > 0 ? `export ${name}=${quote(found.join(":"))}${rest}; ` : [];
  });
}

/** Wraps a command to run with the worktree's environment, and in the sandbox if there is one. */
export async function confinedCommand(confinement: Confinement, command: string): Promise<string> {
  const exports = [
    ...GIT_LOCATION_VARIABLES.flatMap((name) => (name in process.env ? `unset ${name}; ` : [])),
    ...Object.entries(gitVariables(confinement.dir)).map(([name, value]) => `export ${name}=${quote(value)}; `),
    ...searchPaths(confinement),
  ].join("");
  if (!confinement.sandbox || (await sandboxProblem())) return exports + command;
  const sandbox = sandboxWords(confinement).map(quote).join(" ");
  return `${exports}${sandbox} "\${BASH:-$0}" -c ${quote(command)}`;
}

export interface PromptParts {
  role: string;
  forkRole?: string;
  customPrompt?: string;
  appendSystemPrompt?: string;
  contextFiles?: { path: string; content: string }[];
  skills?: Skill[];
  sections?: Record<string, string>;
}

/**
 * Rewrites part of a system prompt to name the worktree wherever it named a checkout. The paths are relative, so that
 * agents in different worktrees can share a cached prompt.
 */
export function confinedText({ moves, dir, keepsPrompt }: Confinement, cwd: string, text: string): string {
  const shown = ([from, to]: Move): Move => [from, from === to || !isWithin(dir, cwd) ? to : relative(cwd, to) || "."];
  return keepsPrompt ? text : replaceFolders(text, moves.map(shown));
}

/** Rewrites a system prompt so that nothing points at a checkout, and the role tells the agent where it works. */
export function confinedPrompt(confinement: Confinement, cwd: string, parts: PromptParts): PromptParts {
  const text = (value: string): string => confinedText(confinement, cwd, value);
  const file = (path: string): string => {
    // A link out of the checkout may lead nowhere from the worktree.
    const target = targetOf(confinement, cwd, isWithin(confinement.dir, path) ? path : followLinks(resolve(cwd, path)));
    return isWithin(confinement.dir, target) ? relative(cwd, target) : target;
  };
  const where = isWithin(confinement.dir, cwd) ? WORKTREE_ROLE : OUTSIDE_WORKTREE_ROLE;
  const placed = (role: string): string => `${text(role)}\n\n${where}`.trim();
  const forkRole = parts.forkRole === undefined ? undefined : placed(parts.forkRole);
  if (confinement.keepsPrompt) return { ...parts, forkRole };
  return {
    role: placed(parts.role),
    forkRole,
    customPrompt: parts.customPrompt && text(parts.customPrompt),
    appendSystemPrompt: parts.appendSystemPrompt && text(parts.appendSystemPrompt),
    contextFiles: parts.contextFiles?.map(({ path, content }) => ({ path: file(path), content: text(content) })),
    skills: parts.skills?.map((skill) => ({
      ...skill,
      description: text(skill.description),
      filePath: file(skill.filePath),
      baseDir: dirname(file(skill.filePath)),
    })),
    sections: Object.fromEntries(Object.entries(parts.sections ?? {}).map(([name, value]) => [name, text(value)])),
  };
}
