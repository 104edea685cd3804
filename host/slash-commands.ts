import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { isOurs } from "./policy/user-extensions.ts";

/** What pi adds to the commands of extensions that chose the same name. */
const NUMBER = /:\d+$/;

/** pi's own commands, which it does not list for extensions. */
const BUILT_IN =
  /^(?:bug|changelog|clone|compact|copy|export|fork|hotkeys|import|login|logout|model|name|new|quit|reload|resume|scoped-models|session|settings|share|thinking|tree|trust)$/;

/** Whether `/name` means something in the main editor. */
export const isCommand = (pi: ExtensionAPI, name: string): boolean =>
  BUILT_IN.test(name) ||
  pi.getCommands().some((command) => [command.name, command.name.replace(NUMBER, "")].includes(name));

/**
 * A notice of what our commands are now called, if pi has numbered them because another package uses the same names.
 */
export function renamedCommands(pi: ExtensionAPI): string | undefined {
  const numbered = pi.getCommands().filter(({ name, sourceInfo }) => NUMBER.test(name) && isOurs(sourceInfo));
  if (numbered.length === 0) return undefined;
  const names = numbered.map(({ name }) => `/${name.replace(NUMBER, "")} is /${name}`);
  return `Another package has commands of the same name, so in pi-supervisor-tree ${names.join(", and ")}.`;
}
