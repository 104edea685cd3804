import type { Preset } from "./preset.ts";
import { matchesWildcard } from "./text.ts";

const CLAUDE_CODE_NAMES = new Map([
  ["glob", "find"],
  ["multiedit", "edit"],
]);

/** The tools of `ceiling` that a preset may have, and the entries of its list that gave it nothing. */
export function selectTools(
  preset: Pick<Preset, "tools" | "disallowedTools">,
  ceiling: string[],
): { tools: string[]; dropped: string[] } {
  // A scope such as Bash(git:*) cannot be enforced, so it grants nothing, and forbids the whole tool.
  const granted = (entry: string): string[] => (entry.includes("(") ? [] : ceiling.filter(matcherFor(entry)));
  const forbidden = new Set(preset.disallowedTools.flatMap((entry) => granted(entry.split("(")[0] ?? "")));
  const wanted = new Set(preset.tools?.flatMap(granted) ?? ceiling);
  return {
    tools: ceiling.filter((tool) => wanted.has(tool) && !forbidden.has(tool)),
    dropped: [...new Set(preset.tools)].filter((entry) => granted(entry).length === 0),
  };
}

function matcherFor(entry: string): (tool: string) => boolean {
  const name = canonical(entry.trim().replace(/^mcp:([^/]+)\/?(.*)/i, "mcp__$1__$2"));
  const isServer = /^mcp__(?:(?!__).)+(?:__)?$/.test(name);
  const pattern = isServer ? `${name.replace(/__$/, "")}__*` : name;
  const spellings = [squeezed(name), CLAUDE_CODE_NAMES.get(squeezed(name))];
  return (tool) => matchesWildcard(pattern, canonical(tool)) || spellings.includes(squeezed(canonical(tool)));
}

/** Punctuation becomes `_`, as in pi's names for MCP tools. */
function canonical(name: string): string {
  return name.toLowerCase().replace(/[^a-z\d*]/g, "_");
}

/** `WebFetch` is `web_fetch`. In an MCP name the underscores tell server from tool, so they stay. */
function squeezed(name: string): string {
  return name.startsWith("mcp__") ? name : name.replaceAll("_", "");
}
