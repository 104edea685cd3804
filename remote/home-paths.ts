import { homedir } from "node:os";
import { isDeepStrictEqual } from "node:util";
import type { Down, Up } from "../supervisor/runner.ts";
import type { ToolRequest, Verdict } from "../session/launch.ts";
import { type Pair, reversed, translator } from "./paths.ts";

type Input = Record<string, unknown>;

/** Shows a worker's home directory to the user's guards as the user's own, which is the one that they protect. */
export class HomePaths {
  readonly #pairs: Pair[];
  /** The input of each call that the guards are looking at, by request. */
  readonly #vetting = new Map<number, { asked: Input; shown: Input }>();

  constructor(workerHome: string, checkout: string) {
    // The checkout may itself lie under a path like the worker's home, and must keep its name.
    this.#pairs = [[checkout, checkout]];
    if (workerHome.length > 1) this.#pairs.push([workerHome, homedir()]);
  }

  toRoot(message: Up): Up {
    if (message.type !== "call" || message.name !== "vet") return message;
    const call = message.args as ToolRequest & { input: Input };
    const shown = translator(this.#pairs, true)(call.input);
    this.#vetting.set(message.request, { asked: call.input, shown });
    return { ...message, args: { ...call, input: shown } };
  }

  /** Only what a guard has rewritten is translated back. */
  toWorker(message: Down): Down {
    if (message.type !== "answer") return message;
    const call = this.#vetting.get(message.request);
    this.#vetting.delete(message.request);
    const verdict = message.value as Verdict | undefined;
    if (!call || !verdict?.input) return message;
    const back = translator(reversed(this.#pairs), true);
    const fields = Object.entries(verdict.input as Input).map(([key, value]): [string, unknown] => [
      key,
      isDeepStrictEqual(value, call.shown[key]) ? call.asked[key] : value && back(value),
    ]);
    return { ...message, value: { ...verdict, input: Object.fromEntries(fields) } };
  }
}
