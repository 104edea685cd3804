import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { isOurs } from "./policy/user-extensions.ts";

/**
 * A notice of what our commands are now called, if pi has numbered them because another package uses the same names.
 */
export function renamedCommands(pi: ExtensionAPI): string | undefined {
  const numbered = pi.getCommands().filter(({ name, sourceInfo }) => /:\d+$/.test(name) && isOurs(sourceInfo));
  if (numbered.length === 0) return undefined;
  const names = numbered.map(({ name }) => `/${name.replace(/:\d+$/, "")} is /${name}`);
  return `Another package has commands of the same name, so in pi-supervisor-tree ${names.join(", and ")}.`;
}
