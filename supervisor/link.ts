import type { Exit, Letter, Usage } from "../domain.ts";
import type { Down, Estimate, Refusal, Runner, Start, Up } from "./runner.ts";
import { messageOf } from "../format.ts";
import { SupervisorError, THROWN } from "./errors.ts";

type Request = Extract<Up, { type: "listen" | "permit" | "refused" | "call" }>;
type Reply = Extract<Down, { request: number }>;
type Unnumbered<Message> = Message extends unknown ? Omit<Message, "request"> : never;

/** Leave to make one model request. */
export interface Permit {
  /** What the prompt is expected to use, given what is cached. */
  prompt: Usage;
  /** Report that the request has left, so that its prompt is charged even if the run dies before the reply begins. */
  sent(): void;
  /** Report the estimated use so far, prompt included, so that a budget can cut a long reply short. */
  streamed(usage: Usage): void;
  /** Report a keep-alive. With `patienceMs`, no shorter silence of this request is a stall. */
  alive(patienceMs?: number): void;
  /** Report a rate limit or a spent quota. Resolves to true when the request may be sent again, on this permit. */
  refused(refusal: Refusal): Promise<boolean>;
  /** Report the final usage. Until then the request holds its reservation. */
  done(usage: Usage, details?: { model?: string; failed?: boolean; estimated?: boolean }): void;
}

/** The runner's end of one run: the Runner messages as promises. What is pending rejects when the run is stopped. */
export class Link<Config = unknown> {
  readonly start: Start<Config>;
  readonly send: (message: Up) => void;
  /** Whether a person holds the agent, as of its latest mail. */
  held: boolean;
  onInterrupt?: () => void;
  #stop?: AbortController;
  #pending?: Map<number, (reply: Reply) => void>;
  #requests = 0;

  constructor(start: Start<Config>, send: (message: Up) => void) {
    this.start = start;
    this.send = send;
    this.held = start.held;
  }

  /** Aborts when the supervisor stops the run. */
  get signal(): AbortSignal {
    return (this.#stop ??= new AbortController()).signal;
  }

  receive(message: Down): void {
    if (message.type === "stop") (this.#stop ??= new AbortController()).abort();
    else if (message.type === "interrupt") this.onInterrupt?.();
    else if (message.type !== "detail") this.#pending?.get(message.request)?.(message);
  }

  /** The mail that has come in. When `resting` it waits for some, and comes back empty once the agent may exit. */
  async mail(resting = false): Promise<Letter[]> {
    const reply = await this.#ask({ type: "listen", resting });
    if (reply.type !== "mail") return [];
    this.held = reply.held;
    return reply.letters;
  }

  /** Waits until the budgets allow a model request of about this size. */
  async permit(estimate: Omit<Estimate, "turn"> & { turn?: boolean }, signal?: AbortSignal): Promise<Permit> {
    const answer = await this.#ask({ type: "permit", turn: true, ...estimate }, signal);
    const { request } = answer;
    return {
      prompt: (valueOf(answer) as Usage | undefined) ?? estimate.prompt,
      sent: () => this.send({ type: "sent", request }),
      streamed: (usage) => this.send({ type: "streamed", request, usage }),
      alive: (patienceMs) => this.send({ type: "alive", request, patienceMs }),
      refused: async (refusal) => {
        const reply = await this.#ask({ type: "refused", refusal }, signal, request);
        return reply.type === "answer" && reply.error === undefined;
      },
      done: (usage, details) => this.send({ type: "usage", request, usage, ...details }),
    };
  }

  /** Calls the supervisor's `serve` option. */
  async call<Value>(name: string, args: unknown, signal?: AbortSignal): Promise<Value> {
    return valueOf(await this.#ask({ type: "call", name, args }, signal)) as Value;
  }

  #ask(message: Unnumbered<Request>, ownSignal?: AbortSignal, request = ++this.#requests): Promise<Reply> {
    const signals = ownSignal ? [this.signal, ownSignal] : [this.signal];
    const pending = (this.#pending ??= new Map());
    return new Promise((resolve, reject) => {
      for (const signal of signals) signal.throwIfAborted();
      const forget = (): void => {
        pending.delete(request);
        for (const signal of signals) signal.removeEventListener("abort", cancel);
      };
      const cancel = (): void => {
        forget();
        this.send({ type: "cancel", request });
        reject(new Error("Cancelled."));
      };
      for (const signal of signals) signal.addEventListener("abort", cancel);
      pending.set(request, (reply: Reply) => {
        forget();
        resolve(reply);
      });
      this.send({ ...message, request });
    });
  }
}

function valueOf(reply: Reply): unknown {
  if (reply.type === "answer" && reply.error === undefined) return reply.value;
  if (reply.type !== "answer") throw new Error("The supervisor answered a call with mail.");
  const { [THROWN]: cause } = reply as { [THROWN]?: unknown };
  throw cause instanceof SupervisorError ? cause : new Error(reply.error, { cause });
}

/** A Runner from an async function that sends its own receipts for mail. Programs use `defineRunner`. */
export function linkRunner<Config = unknown>(
  work: (link: Link<Config>) => string | Exit | Promise<string | Exit>,
): Runner<Config> {
  const run = async (link: Link<Config>): Promise<void> => {
    let exit: Exit;
    try {
      const ending = await work(link);
      exit = typeof ending === "string" ? { kind: "finished", output: ending } : ending;
      if (!exit?.kind) throw new Error("A runner must return its answer as text or as { value }, or an Exit.");
    } catch (error) {
      exit = { kind: "fatal", cause: messageOf(error) };
    }
    link.send({ type: "exit", exit });
  };
  return (start, send) => {
    const link = new Link(start, send);
    void run(link);
    return (message) => link.receive(message);
  };
}
