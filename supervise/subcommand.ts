import type { ExtensionCommandContext, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { AutocompleteItem } from "@earendil-works/pi-tui";
import type { Services } from "../host/services.ts";
import type { Terminal } from "./terminal.ts";

/** Where a command was given. */
export interface Place extends Services {
  ctx: ExtensionContext & Partial<Pick<ExtensionCommandContext, "switchSession">>;
  /** What a script piped to pi along with the command. */
  piped?: string;
  /** Without a terminal UI, commands answer in plain text. */
  terminal?: Terminal;
}

/** A text for the person, or nothing if a view shows the answer. A thrown error is shown as a warning. */
export type Answer = Promise<string | void> | string | void;

/** One row of the table in subcommands.ts. `/agents help` and completion are made from the rows. */
export interface Subcommand {
  /** Its arguments, as help shows them. Without this it takes none. */
  takes?: string;
  does: string;
  run(args: string, place: Place): Answer;
  /** What the next word may be, given the arguments before it. */
  choices?(services: Services, before: string): AutocompleteItem[];
}
