/** A command that the person ran in an agent's directory. Without `end`, it is still running. */
export interface ShellRun {
  command: string;
  output: string;
  /** The output is only the end of what it printed. */
  isCut?: boolean;
  end?: { exitCode?: number; isCancelled: boolean };
}

/** Why the host wrote to an agent. The letter's text is for the model, and the views word the cue for a person. */
export type Cue =
  | { kind: "resume" | "goOn" | "compacted" | "emptyReply" | "loop" | "capRaised" }
  | { kind: "correction"; problems: string[] }
  | { kind: "checkFailed"; command: string; output: string }
  | { kind: "conflicts"; paths: string[] }
  | { kind: "paused"; names: string[] }
  | { kind: "shell"; run: ShellRun };

declare module "../domain.ts" {
  interface Message {
    cue?: Cue;
  }
}
