import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { isOurs } from "./policy/user-extensions.ts";

/** pi numbers the commands of packages that chose the same name. This says what ours are called then, if any are. */
export function renamedCommands(pi: ExtensionAPI): string | undefined {
  const numbered = pi.getCommands().filter(({ name, sourceInfo }) => /:\d+$/.test(name) && isOurs(sourceInfo));
  if (numbered.length === 0) return undefined;
  const names = numbered.map(({ name }) => `/${name.replace(/:\d+$/, "")} is /${name}`);
  return `Another package has commands of the same name, so in pi-supervisor-tree ${names.join(", and ")}.`;
}
