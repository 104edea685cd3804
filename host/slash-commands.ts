import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";

/** pi's own commands, which it does not list for extensions. */
const BUILT_IN =
  /^(?:bug|changelog|clone|compact|copy|export|fork|hotkeys|import|login|logout|model|name|new|quit|reload|resume|scoped-models|session|settings|share|thinking|tree|trust)$/;

/** Whether `/name` means something in the main editor. pi numbers the commands of extensions that chose one name. */
export const isCommand = (pi: ExtensionAPI, name: string): boolean =>
  BUILT_IN.test(name) ||
  pi.getCommands().some((command) => [command.name, command.name.replace(/:\d+$/, "")].includes(name));
