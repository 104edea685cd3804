/** Makes the parts of a supervisor, and tells each what to do when something happens in another. */
import type { Agent, Clock } from "../domain.ts";
import type { Runner } from "./runner.ts";
import { descendantsOf, oneLine } from "../format.ts";
import type { ActorServices } from "./actor.ts";
import { Actors } from "./actors.ts";
import { Budgets } from "./budget.ts";
import { checkNumber } from "./checks.ts";
import { systemClock } from "./clock.ts";
import { EventLog, type EventLogOptions } from "./event-log.ts";
import type { Limits } from "./limits.ts";
import { Mailroom } from "./mailroom.ts";
import { messageWith } from "./notices.ts";
import { type AskPerson, Questions } from "./questions.ts";
import { RateLimits } from "./rate-limits.ts";
import { Retention } from "./retention.ts";
import type { Serve } from "./run.ts";
import { Slots } from "./slots.ts";
import { recipientOf, subtreeOf } from "./tree.ts";
import { Waits } from "./waits.ts";

export interface SupervisorOptions<Config> extends EventLogOptions<Config> {
  runner: Runner<Config>;
  limits?: Partial<Limits>;
  clock?: Clock;
  serve?: Serve<Config>;
  /** May change an outcome before it is published, however the agent ended. */
  finalize?: ActorServices<Config>["finalize"];
  askPerson?: AskPerson<Config>;
}

export interface Parts<Config> extends ActorServices<Config> {
  actors: Actors<Config>;
  questions: Questions<Config>;
  waits: Waits<Config>;
}

/** A budget spares an agent that only has paid work to finish. */
const maySpend = ({ progress }: Agent): boolean => !progress.stage;

export function wire<Config>(options: SupervisorOptions<Config>): Parts<Config> {
  const { runner, keepSettled, clock = systemClock, serve, finalize, askPerson } = options;
  checkNumber("keepSettled", keepSettled, "count");
  const log = new EventLog(clock, options);
  const actors = new Actors<Config>(() => parts);
  const mailroom = new Mailroom(log, (owner) => actors.get(owner)?.poke());
  const questions = new Questions(mailroom, askPerson);
  const budgets = new Budgets(log, ({ owner, key, limit, label }, top, asker) => {
    const spenders = subtreeOf(top).filter((agent) => actors.has(agent) && (agent === asker || maySpend(agent)));
    actors.end(spenders, { kind: "budget", cause: `Reached ${label}.`, cap: { key, limit, owner: owner.id } });
  });
  const parts: Parts<Config> = {
    log,
    actors,
    mailroom,
    questions,
    budgets,
    waits: new Waits(log, mailroom, actors, questions),
    rateLimits: new RateLimits(log),
    slots: new Slots(),
    runner,
    serve,
    finalize,
    turnEnded: (agent) => questions.escalate(agent, false),
    restarting: (agent, delayMs) => actors.restart(agent, delayMs),
    ending: (agent, { kind }) => {
      questions.drop(agent);
      if (agent.unsettledBelow === 0) return;
      const taken = descendantsOf(agent).filter((below) => kind !== "budget" || maySpend(below));
      actors.end(taken, { kind: "parent" });
    },
    finished: (agent) => finish(parts, agent),
  };
  if (keepSettled !== undefined) new Retention(log, keepSettled).start();
  return parts;
}

/** The agent has settled or paused. Drops its actor, and wakes whatever waited for the agent. */
function finish<Config>(parts: Parts<Config>, agent: Agent<Config>): void {
  const { actors, waits, budgets, mailroom } = parts;
  const recipient = recipientOf(agent);
  actors.delete(agent);
  actors.stopGroupOf(agent);
  waits.finished(agent);
  if (agent.status === "done") budgets.settled(agent);
  actors.get(recipient)?.poke();
  for (const step of agent.dependents) actors.get(step)?.poke();
  if (agent.status === "done") tellOfPausedSteps(parts, agent, recipient);
  mailroom.review(recipient);
}

/** A result that is kept for paused agents wakes nobody, so the parent would wait for ever without this notice. */
function tellOfPausedSteps<Config>(
  { actors, mailroom }: Parts<Config>,
  source: Agent<Config>,
  parent: Agent<Config>,
): void {
  const steps = source.dependents.filter((step) => step.status === "paused" && !actors.has(step));
  if (steps.length === 0) return;
  const paused = steps.map(({ id, name, spec }) => ({ id, name, spec: { prompt: oneLine(spec.prompt) } }));
  const { id, name } = source;
  mailroom.post(parent, messageWith({ kind: "inputKept", source: { id, name }, paused }, source));
}
