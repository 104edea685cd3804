/** Which of pi's tools an entry in an agent file names, in whichever product's words it is written. */
import { basename, dirname, extname } from "node:path";
import type { ToolInfo } from "@earendil-works/pi-coding-agent";
import { matchesWildcard, withinEdits } from "./text.ts";

/** The tools that pi has registered. This package's `git` and those of a child's own extensions are not among them. */
export type KnownTools = readonly Pick<ToolInfo, "name" | "annotations" | "sourceInfo">[];

/** Entries for a class of tools: those that change nothing, pi's own, and those of a child's own extensions. */
export const READING = "@reading";
export const BUILT_IN = "@built-in";
export const ADDED = "@added";

export const SHELLS = ["bash", "powershell"];
/** These tools are off by default in pi, and can do no more than `read`. */
export const SEARCH_TOOLS = ["grep", "find", "ls"];
export const READING_TOOLS = ["read", ...SEARCH_TOOLS];
export const EDITING_TOOLS = ["edit", "write"];
export const FILE_TOOLS = [...READING_TOOLS, ...EDITING_TOOLS];
/** All of pi's tools that can change a file. */
export const WRITING_TOOLS = [...SHELLS, ...EDITING_TOOLS];
/** These tools only reach the other tools that the agent has. */
export const DISCOVERY_TOOLS = ["codemode", "tool_search"];

const PI_TOOLS = new Set([...SHELLS, ...FILE_TOOLS, "git"]);

const table = (rows: Record<string, string>): Map<string, string[]> =>
  new Map(Object.entries(rows).flatMap(([tools, names]) => names.split(" ").map((name) => [name, tools.split(" ")])));

/** pi's tools, and their names in Claude Code, OpenCode, Cursor, Copilot, Gemini CLI and Codex, without punctuation. */
const OTHER_NAMES = table({
  read: "readfile readmanyfiles view",
  "bash powershell": "shell execute terminal runshellcommand runcommands runinterminal runterminalcmd execcommand",
  edit: "multiedit replace strreplace editfile",
  write: "writefile createfile create",
  "edit write": "editfiles applypatch",
  grep: "grepsearch searchfilecontent textsearch",
  find: "glob filesearch",
  ls: "list listdir listdirectory",
  "grep find ls": "search",
  "read grep find ls": "codebase",
  git: "changes",
  "web_fetch fetch_content": "webfetch fetch",
  web_search: "googlewebsearch",
  "web_search web_fetch fetch_content": "web",
});

/** What else a denial takes away, because it would do the same job. */
const ALSO_DENIED = table({
  powershell: "bash",
  write: "edit multiedit replace strreplace editfile",
  "*_agent agent subagent": "task agent subagent customagent runsubagent",
  "mcp__*": "mcp",
});

const GIT_COMMANDS = ["diff", "show", "log", "blame", "status"].map((subcommand) => `git ${subcommand}`);

/** `Bash(git diff:*)` is the name `Bash` with the scope `git diff:*`. A scope of `*` is none. */
export function splitScope(entry: string): { name: string; scope?: string } {
  const [name = "", ...rest] = entry.trim().split("(");
  const scope = rest.join("(").replace(/\)$/, "").trim();
  return rest.length === 0 || scope === "*" ? { name } : { name, scope };
}

/** Whether a pattern for shell commands covers a command that the `git` tool runs. */
export function coversGit(scope: string): boolean {
  return scope.split(",").some((part) => {
    const pattern = part.trim().replace(/[: ]\*$/, "*");
    return GIT_COMMANDS.some(
      (command) => pattern === "git" || pattern.startsWith(`${command} `) || matchesWildcard(pattern, command),
    );
  });
}

/** Whether an entry means the shell, in any product's words. */
export const namesShell = (name: string): boolean => matcherFor(name, [])("bash");

/** The test for the tools that an entry grants. A scope cannot be enforced, so it grants none but `git`. */
export function grantedBy(entry: string, known: KnownTools): (tool: string) => boolean {
  const { name, scope } = splitScope(entry);
  const isOurGit = (tool: string): boolean => tool === "git" && !known.some((each) => each.name === tool);
  if (scope !== undefined) return (tool) => isOurGit(tool) && namesShell(name) && coversGit(scope);
  const matches = matcherFor(name, known);
  // A wildcard does not grant our `git` tool: the agent then has a shell, or was denied one on purpose.
  return name.includes("*") ? (tool) => matches(tool) && !isOurGit(tool) : matches;
}

/** The test for the tools that an entry denies. A scope cannot be enforced, so it denies the whole tool. */
export function deniedBy(entry: string, known: KnownTools): (tool: string) => boolean {
  const { name: written, scope } = splitScope(entry);
  const name = mistypedAs(written, known) ?? written;
  const word = wordOf(name);
  const git = scope !== undefined && namesShell(name) && coversGit(scope) ? ["git"] : [];
  const others = [...(OTHER_NAMES.get(word) ?? []), ...(ALSO_DENIED.get(word) ?? []), ...git];
  const matches = matcherFor(name, known);
  return (tool) => matches(tool) || others.some((other) => matchesWildcard(other, canonical(tool)));
}

/** The tool that a typo such as `Bsah` was meant for. Otherwise a mistyped denial would deny nothing. */
function mistypedAs(name: string, known: KnownTools): string | undefined {
  const word = name.toLowerCase();
  if (word.includes("*") || known.some((tool) => tool.name.toLowerCase() === word)) return undefined;
  return ["bash", "edit", "write"].find((tool) => withinEdits(word, tool, 1));
}

function matcherFor(entry: string, known: KnownTools): (tool: string) => boolean {
  const infoOn = (tool: string): KnownTools[number] | undefined => known.find(({ name }) => name === tool);
  const isBuiltIn = (tool: string): boolean => PI_TOOLS.has(tool) && (tool !== "git" || !infoOn(tool));
  if (entry === BUILT_IN) return isBuiltIn;
  if (entry === ADDED) return (tool) => !infoOn(tool);
  if (entry === READING) {
    return (tool) =>
      isBuiltIn(tool)
        ? !WRITING_TOOLS.includes(tool)
        : DISCOVERY_TOOLS.includes(tool) || infoOn(tool)?.annotations?.readOnlyHint === true;
  }
  const [, extension, only] = /^ext:([^/]+)\/?(.*)/i.exec(entry) ?? [];
  if (extension === undefined) return nameMatcher(entry, known);
  return (tool) =>
    !isBuiltIn(tool) && extensionNamesOf(infoOn(tool)).includes(extension.toLowerCase()) && (!only || only === tool);
}

function nameMatcher(entry: string, known: KnownTools): (tool: string) => boolean {
  // The usual entry is just the name of one of pi's tools.
  if (PI_TOOLS.has(entry)) return (tool) => tool.toLowerCase() === entry;
  const name = canonical(entry.replace(/^(?:mcp:([^/]+)\/?|([^/]+)\/)(.*)/i, "mcp__$1$2__$3"));
  const isServer = /^mcp__(?:(?!__).)+(?:__)?$/.test(name);
  const pattern = isServer ? `${name.replace(/__$/, "")}__*` : name;
  const word = withoutUnderscores(name);
  const isSpelt = (tool: string): boolean => word === withoutUnderscores(canonical(tool));
  const meant = OTHER_NAMES.get(wordOf(entry));
  // A real tool's name, such as an extension's `execute`, wins over another product's word for the shell.
  const others = meant && !known.some((tool) => isSpelt(tool.name)) ? meant : [];
  return (tool) =>
    others.includes(tool) || isSpelt(tool) || spellingsOf(tool).some((spelling) => matchesWildcard(pattern, spelling));
}

/** pi's `mcp__github__search` is `mcp_github_search` in Gemini CLI, and `github_search` in OpenCode. */
function spellingsOf(tool: string): string[] {
  const name = canonical(tool);
  const short = name.slice("mcp__".length).replace("__", "_");
  return name.startsWith("mcp__") ? [name, `mcp_${short}`, short] : [name];
}

/** An extension goes by its file, its folder and its package. */
function extensionNamesOf(tool: KnownTools[number] | undefined): string[] {
  if (!tool) return [];
  const { path, source } = tool.sourceInfo;
  const stem = basename(path.replace(/^builtin:/, ""), extname(path));
  const packageName = basename(source.replace(/^npm:/, "").replace(/(?<=.)@[^/]*$/, ""));
  return [stem === "index" ? basename(dirname(path)) : stem, packageName].map((name) => name.toLowerCase());
}

/** The key to the tables of names. Copilot puts the name of a tool set in front, as in `edit/editFiles`. */
const wordOf = (entry: string): string =>
  withoutUnderscores(canonical(entry.replace(/^(?:read|edit|search|execute|web|agent|runCommands)\/(?=\w)/i, "")));

/** Punctuation becomes `_`, as in pi's names for MCP tools. */
function canonical(name: string): string {
  return name.toLowerCase().replace(/[^a-z\d*]/g, "_");
}

/** `WebFetch` is `web_fetch`. In an MCP name the underscores tell server from tool, so they stay. */
function withoutUnderscores(name: string): string {
  return name.startsWith("mcp__") ? name : name.replaceAll("_", "");
}
