import { once } from "node:events";
import { statSync } from "node:fs";
import { join } from "node:path";
import { ProjectTrustStore, getAgentDir, hasTrustRequiringProjectResources } from "@earendil-works/pi-coding-agent";
import { oneLine } from "../../format.ts";
import { stampOf } from "../../system/files.ts";
import { isInside, physical, resolveFrom } from "../../system/paths.ts";
import type { PiConnection } from "../connection.ts";
import type { TreeAgent } from "../config.ts";
import type { Dialogs } from "../run/dialogs.ts";
import { withAdvice } from "../../prompts/advice.ts";
import { piArguments } from "../pi-arguments.ts";

/** The agent that needs an answer. Aborting the signal withdraws the question, which may then be asked again. */
export interface Asker {
  agent: TreeAgent;
  signal: AbortSignal;
}

/** Asks the user about project presets, presets that need consent, and outside directories: each once per session. */
export class Trust {
  readonly #connection: PiConnection;
  readonly #dialogs: Dialogs;
  readonly #questions = new Map<string, Promise<boolean | undefined>>();
  #projectAnswer?: boolean;
  #lastRead?: { key: string; decision?: boolean };
  /** Whether pi had to decide on trust at start-up. A file that appears later was never part of that decision. */
  readonly #piHadToDecide: boolean;

  constructor(connection: PiConnection, dialogs: Dialogs, cwd: string) {
    this.#connection = connection;
    this.#dialogs = dialogs;
    this.#piHadToDecide = hasTrustRequiringProjectResources(cwd);
  }

  /**
   * Whether the project is trusted; undefined until someone decides. pi's own "yes" is no decision if it had nothing to
   * load.
   */
  get project(): boolean | undefined {
    const { ctx } = this.#connection.now;
    if (!ctx.isProjectTrusted()) return false;
    const { projectTrustOverride } = piArguments();
    return projectTrustOverride ?? (this.#piHadToDecide || (this.#saved(ctx.cwd) ?? this.#projectAnswer));
  }

  async confirmProject(root: string, asker: Asker): Promise<boolean> {
    const message = `${root} has its own agent presets, which tell agents what to do. Allow them only if you trust this project.`;
    return (this.#projectAnswer = await this.#confirm(root, "Use this project's agent presets?", message, asker));
  }

  /** Throws unless the user lets a model start a preset that is marked for the user's choice only. */
  async checkConsent({ name, path }: { name: string; path: string }, asker: Asker): Promise<void> {
    const message = `${oneLine(path)} says that a model may not choose this agent by itself.`;
    if (this.#connection.now.ctx.hasUI && (await this.#confirm(`as ${path}`, `Start ${name}?`, message, asker))) return;
    throw new Error(withAdvice(message, "The user has not allowed it."));
  }

  /**
   * The real path of a child's directory. One outside the project needs consent, since it escapes guards that go by
   * directory.
   */
  async directory(path: string, from: string, asker: Asker): Promise<string> {
    const { ctx } = this.#connection.now;
    const directory = physical(resolveFrom(from, path));
    if (!statSync(directory, { throwIfNoEntry: false })?.isDirectory()) {
      throw new Error(`working_dir ${oneLine(directory)} is not a directory. A relative path starts at ${from}.`);
    }
    if ([ctx.cwd, from].some((known) => isInside(physical(known), directory))) return directory;
    const message = `${directory} is outside the project. Guards that go by directory will not protect it.`;
    const question = (): Promise<boolean> =>
      this.#confirm(`in ${directory}`, "Let an agent work outside the project?", message, asker);
    if (ctx.hasUI ? await question() : this.#saved(directory)) return directory;
    throw new Error(
      withAdvice(
        `working_dir ${oneLine(directory)} is outside the project.`,
        `The user has not allowed it. Stay within ${ctx.cwd}.`,
      ),
    );
  }

  /** pi's saved trust decision, cached because each read takes a file lock that costs more than the rest of a spawn. */
  #saved(directory: string): boolean | undefined {
    const agentDir = getAgentDir();
    const key = `${directory} ${stampOf(join(agentDir, "trust.json"))}`;
    if (this.#lastRead?.key !== key)
      this.#lastRead = { key, decision: new ProjectTrustStore(agentDir).get(directory) ?? undefined };
    return this.#lastRead.decision;
  }

  async #confirm(key: string, title: string, message: string, asker: Asker): Promise<boolean> {
    const ask = async (): Promise<boolean | undefined> => {
      const answer = await this.#dialogs.ask(asker.agent, { kind: "confirm", title, message }, asker.signal);
      if (!asker.signal.aborted) return answer === true;
      this.#questions.delete(key);
      return undefined;
    };
    asker.signal.throwIfAborted();
    const question = this.#questions.get(key) ?? ask();
    this.#questions.set(key, question);
    // The question may be another agent's, which this signal does not withdraw.
    const left = once(asker.signal, "abort").then(() => undefined);
    return (await Promise.race([question, left])) ?? this.#confirm(key, title, message, asker);
  }
}
