import { type Agent, ROOT, isLive, isSettled } from "../domain.ts";
import { checkText } from "./checks.ts";
import { SupervisorError } from "./errors.ts";
import { isLetGo, messageWith } from "./notices.ts";
import { recipientOf } from "./tree.ts";
import type { Parts } from "./wiring.ts";

type DrivingParts<Config> = Pick<Parts<Config>, "log" | "mailroom" | "actors" | "questions">;

/** The commands of a person who takes an agent over. */
export class Driving<Config> {
  readonly #parts: DrivingParts<Config>;

  constructor(parts: DrivingParts<Config>) {
    this.#parts = parts;
  }

  /** A held agent is `idle` between turns instead of settling. Released, it settles with its last reply. */
  hold(agent: Agent<Config>, held: boolean): void {
    if (isSettled(agent.status) || agent.held === held) return;
    this.#parts.log.record({ type: "held", id: agent.id, held });
    this.#parts.actors.get(agent)?.poke();
    this.#parts.mailroom.review(recipientOf(agent));
  }

  /** Breaks off the agent's turn, and holds it. */
  interrupt(agent: Agent<Config>): void {
    this.hold(agent, true);
    this.#parts.actors.get(agent)?.interrupt();
    if (isLive(agent.status) && !agent.spec.held) this.remindOfTask(agent);
  }

  /** The agent's last words are no report: once nobody holds it, it is told to go on. */
  remindOfTask(agent: Agent<Config>): void {
    if (isSettled(agent.status) || this.#parts.mailroom.peek(agent).some(isLetGo)) return;
    this.#parts.mailroom.post(agent, { ...messageWith({ kind: "letGo" }, agent), followUp: true });
  }

  /** The agent's next model request is on this model. A command that it is running finishes first. */
  switchModel(agent: Agent<Config>, model: string): void {
    checkText("model", model);
    if (model === agent.model) return;
    this.#parts.log.record({ type: "switched", id: agent.id, model });
    this.#parts.actors.get(agent)?.modelSwitched();
  }

  /** Passes the host's own data to the agent's runner. Returns false if the agent has no run to take it. */
  sendDetail(agent: Agent, detail: unknown): boolean {
    return this.#parts.actors.get(agent)?.sendDetail(detail) ?? false;
  }

  /** Settles the agent as done with its last reply, without a model request. The note joins what the person said. */
  handBack(agent: Agent<Config>, note?: string): void {
    if (isSettled(agent.status)) throw new SupervisorError("ended", `${agent.name} has already ended.`);
    if (note) checkText("note", note);
    this.#parts.actors.checkOpen();
    this.#parts.actors.resume(agent);
    this.#parts.actors.of(agent).handBack();
    if (note) {
      // Delivered at once, so that it is in the result without starting a turn.
      const letter = this.#parts.mailroom.post(agent, { kind: "message", from: ROOT, author: "person", text: note });
      this.#parts.mailroom.confirm(agent, [letter]);
    }
    this.hold(agent, false);
    this.#parts.questions.escalate(agent, true);
  }
}
