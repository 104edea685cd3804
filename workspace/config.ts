/** The user's git config, as an agent's own repository gets it. */
import { homedir } from "node:os";
import { join } from "node:path";
import { git } from "./git.ts";

/** A key without a value is true. */
export type Setting = [key: string, value?: string];

/** Settings that describe the user's repository itself, or include files whose settings are listed anyway. */
const NOT_INHERITED = /^(?:core\.(?:worktree|fsmonitor|splitindex)$|extensions\.|include\.|includeif\.)/;

const quoted = (text: string): string => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;

export function configText(settings: Setting[]): string {
  const lines = settings.map(([key, value]) => {
    const [, section, subsection, name] = /^([^.]+)\.(?:(.*)\.)?([^.]+)$/s.exec(key) ?? [];
    const header = subsection === undefined ? section : `${section} ${quoted(subsection)}`;
    return `[${header}]\n\t${name}${value === undefined ? "" : ` = ${quoted(value)}`}\n`;
  });
  return lines.join("");
}

/**
 * The git settings that a clone of `checkout` would lack: the repository's own, and the user's conditional ones, such
 * as an identity for all projects in one folder. `hooksPath` may come from any config file.
 */
export async function settingsOf(checkout: string): Promise<{ settings: Setting[]; hooksPath?: string }> {
  const listing = await git(checkout, ["config", "--list", "-z", "--show-scope", "--show-origin"]);
  const entries = [...listing.matchAll(/(\w+)\0([^\0]*)\0([^\0\n]+)(?:\n([^\0]*))?\0/g)]
    .map(([, scope, origin, key = "", value]) => ({ scope, origin, key, value }))
    .filter(({ scope }) => scope !== "command");
  const ownKeys = new Set<string>();
  let includer: string | undefined;
  for (const { scope, origin, key } of entries) {
    if (key.startsWith("includeif.")) includer ??= origin;
    if (scope !== "local" && scope !== "worktree" && includer && origin !== includer) ownKeys.add(key);
  }
  const settings = entries
    .filter(
      ({ scope, key }) => (scope === "local" || scope === "worktree" || ownKeys.has(key)) && !NOT_INHERITED.test(key),
    )
    .map(({ key, value }): Setting => [key, value]);
  return { settings, hooksPath: entries.findLast(({ key }) => key === "core.hookspath")?.value };
}

/** A global config that reads as the user's does, and that the agent may write to. */
export function globalConfigText(): string {
  const { GIT_CONFIG_GLOBAL, XDG_CONFIG_HOME } = process.env;
  const usual = [join(XDG_CONFIG_HOME || join(homedir(), ".config"), "git", "config"), join(homedir(), ".gitconfig")];
  return configText((GIT_CONFIG_GLOBAL ? [GIT_CONFIG_GLOBAL] : usual).map((path) => ["include.path", path]));
}
