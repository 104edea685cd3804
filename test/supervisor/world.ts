// A tree of scripted agents on a fake clock, which keeps its own books to check the supervisor's against.
import { type Agent, type Exit, type Letter, type Strategy, NO_USAGE } from "../../domain.ts";
import type { StoredEvent } from "../../supervisor/events.ts";
import type { Limits } from "../../supervisor/limits.ts";
import { type Link, linkRunner } from "../../supervisor/link.ts";
import { Supervisor } from "../../supervisor/supervisor.ts";
import { SupervisorError } from "../../supervisor/errors.ts";
import { FakeClock } from "./clock.ts";

export type Step =
  | { do: "think"; ms: number; cents: number }
  | { do: "refused"; times: number; kind: "rate_limit" | "quota"; retryAfterMs?: number }
  | { do: "spawn"; plan: Plan }
  | { do: "wait"; timeoutMs?: number; twice: boolean }
  | { do: "message" | "stop"; child: number }
  | { do: "fail"; kind: "fatal" | "transient" }
  | { do: "ask" | "stall" | "freeze" };

export interface Plan {
  steps: Step[];
  budget?: number;
  timeoutSeconds?: number;
  group?: string;
  strategy?: Strategy;
  key?: string;
  provider: string;
  fallbackModels?: string[];
  /** How many of the siblings before it it runs after. */
  after: number;
}

export class World {
  readonly clock = new FakeClock();
  readonly journal: StoredEvent<Plan>[] = [];
  /** The letters in each agent's transcript. They outlive a crash, as do `#steps` and `bill`. */
  readonly transcripts = new Map<string, Letter[]>();
  /** Dollars by agent, as the provider would bill them. */
  readonly bill = new Map<string, number>();
  /** The providers of the model requests that were open together, each time that one began. */
  readonly concurrency: string[][] = [];
  /** What the next supervisor reads: the journal, unless it has been compacted. */
  #stored: StoredEvent<Plan>[] = [];
  readonly #limits: Partial<Limits>;
  readonly #steps = new Map<string, number>();
  #open = new Map<object, string>();
  #life = new AbortController();
  supervisor: Supervisor<Plan>;

  constructor(limits: Partial<Limits>) {
    this.#limits = limits;
    this.supervisor = this.#boot();
  }

  /** Like kill -9: nothing that the old supervisor or its runs do from now on leaves a trace. */
  crash(isCompacted: boolean) {
    if (isCompacted) this.#stored = JSON.parse(JSON.stringify(this.supervisor.tree.checkpoint(this.clock.now())));
    this.#life.abort();
    this.#life = new AbortController();
    this.#open = new Map();
    this.supervisor = this.#boot();
    this.supervisor.rootMail.confirm(this.#idsIn("main"));
    this.supervisor.finishStops();
    this.supervisor.resume();
    this.#wakeRoot();
  }

  get root() {
    return this.supervisor.tree.root;
  }

  /** What any parent can do. Refusals are part of the game. */
  async act(step: Step, parent: Agent<Plan>, signal?: AbortSignal) {
    const { supervisor } = this;
    const as = parent.id;
    const child = "child" in step ? parent.children[step.child % parent.children.length] : undefined;
    try {
      if (step.do === "spawn") {
        const { budget, timeoutSeconds, group, strategy, key, provider, after, fallbackModels } = step.plan;
        const earlier = after > 0 ? parent.children.slice(-after).map(({ id }) => id) : [];
        const spec = { prompt: "work", model: `${provider}/m`, budget, timeoutSeconds, group, after: earlier };
        supervisor.spawn({ ...spec, strategy, key, fallbackModels, config: step.plan }, { as });
      } else if (step.do === "message" && child) await supervisor.message(child.id, "more", { as, budget: 0.05 });
      else if (step.do === "stop" && child) await supervisor.stop([child.id], { as });
      else if (step.do === "wait") {
        const life = this.#life.signal;
        const wait = async () => {
          const { letters } = await supervisor.claim(undefined, {
            as,
            signal,
            timeoutMs: step.timeoutMs,
            onQuestion: "interrupt",
          });
          if (life.aborted || signal?.aborted) return;
          this.#store(as, letters);
          supervisor.confirmClaim(letters, { as });
        };
        await Promise.all(step.twice ? [wait(), wait()] : [wait()]);
      }
    } catch (error) {
      if (!signal?.aborted && !(error instanceof SupervisorError)) throw error;
    }
  }

  #boot() {
    const life = this.#life.signal;
    const supervisor = new Supervisor<Plan>({
      limits: { stallSeconds: 5, ...this.#limits },
      clock: { now: this.clock.now, after: (ms, callback) => this.clock.after(ms, () => life.aborted || callback()) },
      journal: {
        read: () => JSON.parse(JSON.stringify(this.#stored)),
        append: (event) => {
          if (life.aborted) return;
          for (const events of [this.journal, this.#stored]) events.push(JSON.parse(JSON.stringify(event)));
        },
      },
      // Through JSON both ways, as over a pipe.
      runner: (start, send) => {
        const wire = (message) => JSON.parse(JSON.stringify(message));
        const down = linkRunner<Plan>((link) => this.#work(link, life))(
          wire(start),
          (up) => life.aborted || send(wire(up)),
        );
        return (message) => life.aborted || down(wire(message));
      },
    });
    supervisor.subscribe(
      ({ type, id }) => type === "mail" && id === "main" && !life.aborted && queueMicrotask(() => this.#wakeRoot()),
    );
    return supervisor;
  }

  #wakeRoot() {
    const letters = this.supervisor.rootMail.take();
    const { supervisor } = this;
    this.#store("main", letters);
    // The receipt comes late, so that a crash can fall in between.
    const life = this.#life.signal;
    this.clock.after(3, () => life.aborted || supervisor.rootMail.confirm(letters.map(({ id }) => id)));
    supervisor.rootMail.turnEnded(false);
  }

  #idsIn(id: string) {
    return (this.transcripts.get(id) ?? []).map((letter) => letter.id);
  }

  #store(id: string, letters: Letter[]) {
    this.transcripts.set(id, [...(this.transcripts.get(id) ?? []), ...letters]);
  }

  async #work(link: Link<Plan>, life: AbortSignal): Promise<Exit> {
    const { id, config, mail } = link.start;
    const signal = AbortSignal.any([link.signal, life]);
    const read = (letters: Letter[]) => {
      signal.throwIfAborted();
      const known = this.#idsIn(id);
      this.#store(
        id,
        letters.filter((letter) => !known.includes(letter.id)),
      );
      link.send({ type: "received", letters: this.#idsIn(id) });
      return letters.length > 0;
    };
    read(mail);
    const agent = this.supervisor.find(id);
    for (let step; (step = config.steps[this.#steps.get(id) ?? 0]); read(await link.mail())) {
      this.#steps.set(id, (this.#steps.get(id) ?? 0) + 1);
      if (step.do === "fail") return { kind: step.kind, cause: "scripted" };
      if (step.do === "freeze") await new Promise<void>((resolve) => this.clock.after(8000, resolve));
      else if (step.do === "think") await this.#think(link, step.ms, step.cents, signal);
      else if (step.do === "refused") await this.#think(link, 5, 1, signal, step);
      else if (step.do === "stall") await this.#think(link, 60_000, 1, signal);
      else if (step.do === "ask") await this.supervisor.ask(agent, "which?", signal);
      else await this.act(step, agent, signal);
    }
    while (read(await link.mail(true))) await this.#think(link, 5, 1, signal);
    return { kind: "finished", output: `answer of ${id}` };
  }

  async #think(link: Link<Plan>, ms: number, cents: number, signal: AbortSignal, { times = 0, ...refusal } = {}) {
    const usage = { ...NO_USAGE, output: cents * 100, cost: cents / 100 };
    const permit = await link.permit({ prompt: NO_USAGE, reply: usage });
    for (let refused = 0; refused < times; refused++) await permit.refused({ cause: "scripted", ...refusal });
    const open = this.#open.set(permit, link.start.model.split("/")[0]);
    this.concurrency.push([...open.values()]);
    try {
      await this.clock.sleep(ms, signal);
      this.bill.set(link.start.id, (this.bill.get(link.start.id) ?? 0) + usage.cost);
      permit.done(usage);
    } finally {
      open.delete(permit);
    }
  }
}
