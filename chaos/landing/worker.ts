// How the model plays an agent whose work lands. It goes by what the conversation shows, as a crash may cut any command.
import type { Call, ModelRequest } from "../../rig/model.ts";
import { bash } from "../../rig/script.ts";
import type { Role } from "../plan.ts";
import { fixCommand, workCommand } from "./project.ts";

const CONFLICT = /conflict with yours/;
const MISS = /the check fails|markers are still in/;

const LEFT_BEHIND = { sloppy: "broken", hopeless: "broken", rival: "claim", lazy: undefined } as const;

/** Whether the agent has just had its answer sent back. */
export const isSentBack = ({ fresh }: ModelRequest): boolean => CONFLICT.test(fresh) || MISS.test(fresh);

export class Worker {
  /** One word for each time that its answer came back. */
  readonly setbacks: string[] = [];
  readonly #role: Role;
  #hasWorked = false;
  #mustFix = false;

  constructor(role: Role) {
    this.#role = role;
  }

  /** It must see every request, also one that a fault then answers. */
  read(request: ModelRequest): void {
    const { name, flaw } = this.#role;
    const results = request.results.join();
    this.#hasWorked ||= results.includes(`WORKED-${name}.`);
    if (results.includes(`FIXED-${name}.`)) this.#mustFix = false;
    if (!isSentBack(request)) return;
    const isMiss = MISS.test(request.fresh);
    if (!this.#mustFix) this.setbacks.push(isMiss ? "miss" : "conflict");
    this.#mustFix ||= flaw !== "hopeless" && (isMiss || flaw !== "lazy" || this.setbacks.includes("miss"));
  }

  /** The stamp makes each call differ, since the same call over and over would be stopped as a loop. */
  nextCall(stamp: string): Call | undefined {
    const { name, flaw } = this.#role;
    if (!this.#hasWorked) return bash(`${workCommand(name, flaw && LEFT_BEHIND[flaw])} # ${stamp.slice(1)}`);
    return this.#mustFix ? bash(`${fixCommand(name)} # ${stamp.slice(1)}`) : undefined;
  }
}
