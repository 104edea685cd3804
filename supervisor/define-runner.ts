import type { ErrorRecord, Exit, Letter } from "../domain.ts";
import type { Runner, Start } from "./runner.ts";
import { messageOf } from "../format.ts";
import { type Link as BareLink, linkRunner } from "./link.ts";

const MAX_CAUSES = 8;

/** What one run has of its supervisor. */
export type Link<Config = unknown> = Readonly<
  Pick<BareLink<Config>, "start" | "signal" | "permit" | "mail" | "call" | "send">
>;

/** The answer as text, the answer as a JSON value, or how else the run has ended. */
export type Ending<Value = unknown> = string | { kind?: undefined; value: Value; output?: string } | Exit<Value>;

export interface RunnerOptions {
  /** Whether a thrown error is worth a restart, and perhaps after how long. By default every error fails the agent. */
  restartOn?: (error: unknown) => boolean | { retryAfterMs: number };
}

/** A Runner from a function that does one run of one agent. */
export function defineRunner<Config = unknown, Value = unknown>(
  work: (link: Link<Config>) => Ending<Value> | Promise<Ending<Value>>,
  { restartOn }: RunnerOptions = {},
): Runner<Config, Value> {
  return linkRunner<Config>(async (link) => {
    try {
      const ending = await work(new ReadingLink(link));
      return hasOnlyValue(ending) ? { kind: "finished", value: ending.value, output: ending.output } : ending;
    } catch (thrown) {
      const error = recordOf(thrown);
      const restart = restartOn?.(thrown);
      const retryAfterMs = typeof restart === "object" ? restart?.retryAfterMs : undefined;
      return { kind: restart ? "transient" : "fatal", cause: causeOf(error), error, retryAfterMs };
    }
  }) as Runner<Config, Value>;
}

const hasOnlyValue = <Value>(ending: Ending<Value>): ending is Extract<Ending<Value>, { kind?: undefined }> =>
  typeof ending === "object" && ending !== null && ending.kind === undefined && "value" in ending;

/** Counts mail as delivered as soon as the run has read it, so that no restart acts on a letter again. */
class ReadingLink<Config> implements Link<Config> {
  readonly start: Start<Config>;
  readonly send: Link["send"];
  readonly #link: BareLink<Config>;

  constructor(link: BareLink<Config>) {
    this.#link = link;
    this.send = link.send;
    const { mail } = link.start;
    const read = (): Letter[] => this.#read(mail);
    this.start = mail.length === 0 ? link.start : Object.defineProperty({ ...link.start }, "mail", { get: read });
  }

  get signal(): AbortSignal {
    return this.#link.signal;
  }

  readonly permit: Link["permit"] = (estimate, signal) => this.#link.permit(estimate, signal);
  readonly call: Link["call"] = (name, args, signal) => this.#link.call(name, args, signal);
  readonly mail: Link["mail"] = async (resting) => this.#read(await this.#link.mail(resting));

  #read(letters: Letter[]): Letter[] {
    if (letters.length > 0) this.send({ type: "received", letters: letters.map(({ id }) => id) });
    return letters;
  }
}

function recordOf(thrown: unknown, depth = 1): ErrorRecord {
  if (!(thrown instanceof Error)) return { name: "Error", message: messageOf(thrown) };
  const { name, message, stack, cause, code } = thrown as Error & { code?: unknown };
  const record: ErrorRecord = { name, message, stack };
  if (typeof code === "string" || typeof code === "number") record.code = code;
  if (cause !== undefined && depth < MAX_CAUSES) record.cause = recordOf(cause, depth + 1);
  return record;
}

/** `fetch failed: connect ECONNREFUSED` */
function causeOf({ message, cause }: ErrorRecord): string {
  const deeper = cause ? causeOf(cause) : "";
  return message.includes(deeper) ? message : `${message}: ${deeper}`;
}
