import { type Exit, NO_USAGE } from "../../domain.ts";
import { type Link, linkRunner } from "../../supervisor/link.ts";
import { Supervisor } from "../../supervisor/supervisor.ts";
import type { SupervisorOptions } from "../../supervisor/wiring.ts";
import { FakeClock } from "./clock.ts";

export const dollars = (cost: number) => ({ ...NO_USAGE, output: Math.round(cost * 1000), cost });

/** A journal in memory, through JSON as on a disk. */
export function journalOf(events = []) {
  const stored = (event) => JSON.parse(JSON.stringify(event));
  return {
    events,
    read: () => events.map(stored),
    append: (event) => void events.push(stored(event)),
    compact: (state) => void events.splice(0, Infinity, ...state.map(stored)),
  };
}

/** A supervisor whose runs do nothing until the test pulls their strings. They exit when told to stop. */
export function puppets(options: Partial<SupervisorOptions<unknown>> = {}) {
  const clock = new FakeClock();
  const runs: { link: Link; exit: (exit: string | Exit) => void }[] = [];
  const runner = linkRunner(
    (link) =>
      new Promise((exit) => {
        runs.push({ link, exit });
        link.signal.addEventListener("abort", () => exit({ kind: "terminated" }));
      }),
  );
  const supervisor = new Supervisor({ runner, clock, ...options });
  const runsOf = (name: string) => runs.filter(({ link }) => link.start.name === name);
  const wakes: number[] = [];
  supervisor.subscribe(({ type, id, at }) => type === "mail" && id === "main" && wakes.push(at));
  return {
    supervisor,
    clock,
    wakes,
    runsOf,
    link: (name: string) => runsOf(name).at(-1).link,
    async spawn(name: string, spec = {}, parent?: string) {
      const agent = supervisor.spawn({ prompt: "work", name, ...spec }, { as: parent && supervisor.find(parent).id });
      await clock.run(0);
      return agent;
    },
    async exit(name: string, exit: string | Exit = `answer of ${name}`) {
      runsOf(name).at(-1).exit(exit);
      await clock.run(0);
    },
    /** Reads the root's mail, and returns the results in it. */
    read() {
      const letters = supervisor.rootMail.take();
      supervisor.rootMail.confirm(letters.map(({ id }) => id));
      return letters.flatMap((letter) => letter.result ?? []);
    },
  };
}
