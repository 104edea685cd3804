import { inert } from "./frames.ts";

interface Ran {
  command: string;
  output: string;
  isCut?: boolean;
  exitCode?: number;
  isCancelled: boolean;
}

/** What an agent is told of a command that the person ran in its directory. */
export function userRan({ command, output, isCut, exitCode, isCancelled }: Ran): string {
  const ending = isCancelled ? "The user cancelled it." : `It exited with code ${exitCode ?? "unknown"}.`;
  const printed = output ? `${isCut ? "The end of its" : "Its"} output:\n${inert(output)}` : "It printed nothing.";
  return `The user ran this command in your directory: ${command}\n${ending} ${printed}`;
}
