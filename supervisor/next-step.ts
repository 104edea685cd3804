import { type Agent, type Exit, type WaitReason, isSettled } from "../domain.ts";
import { isBroken } from "./tree.ts";

/** What an actor knows beside the agent's stored state. */
export interface Situation {
  /** A `resting` run has ended its turn, and waits for mail or for leave to exit. */
  run: "none" | "working" | "resting";
  /** How the last run exited. The agent settles that way unless mail starts another run. */
  lastExit?: Exit;
  hasMail: boolean;
  /** The delay before a restart has not passed yet. */
  isBackingOff: boolean;
  /** One entry for each of the run's calls that is blocked. */
  blockedOn: readonly WaitReason[];
  /** The agents that it runs `after`, until its first run. */
  sources?: readonly Agent[];
}

export interface Park {
  do: "park";
  status: "queued" | "waiting" | "idle";
  on?: WaitReason;
}

/** To `work` is to hold a run slot, and then to start a run or to answer a resting one. */
export type Step = { do: "work" } | Park | { do: "end"; exit: Exit };

const WORK: Step = { do: "work" };

const park = (status: Park["status"], on?: WaitReason): Park => ({ do: "park", status, on });

/** What an agent that is not ending should do now. This is the whole policy; the actor only carries it out. */
export function nextStep(agent: Agent, situation: Situation): Step {
  const { run, lastExit, hasMail, isBackingOff, blockedOn, sources } = situation;
  const forInputs = sources && stepForInputs(agent, sources);
  if (forInputs) return forInputs;
  if (run === "none" && isBackingOff) return park("waiting", "restart");
  if (sources || (run === "none" && !lastExit)) return WORK;
  if (run !== "none" && agent.progress.delay) return park("queued", "slot");
  if (run === "working") return stepWhileWorking(agent, blockedOn);

  // The agent has said all that it has to say.
  const isHandedBack = lastExit?.kind === "handoff";
  if (hasMail && !isHandedBack) return WORK;
  if (agent.held && !isHandedBack) return park("idle");
  if (agent.unsettledBelow > 0) return park("waiting", "children");
  if (!lastExit) return WORK;
  // A run that is still there has been told to stop, and the agent ends once it has.
  return run === "none" ? { do: "end", exit: lastExit } : park("waiting", "children");
}

/** Nothing once the inputs are there. */
function stepForInputs({ result, currentTask }: Agent, sources: readonly Agent[]): Step | undefined {
  const broken = sources.find(isBroken);
  // A message continues the agent in spite of a broken source: the sender has seen why the agent never started.
  const isContinued = result && !currentTask.restartedFor;
  if (broken && !isContinued) {
    return { do: "end", exit: { kind: "dependency", cause: `${broken.name} ended ${broken.status}.` } };
  }
  return sources.every(({ status }) => isSettled(status)) ? undefined : park("queued", "inputs");
}

/** A run keeps its slot while any of its tools is not blocked. */
function stepWhileWorking({ progress }: Agent, blockedOn: readonly WaitReason[]): Step {
  if (blockedOn.length < Math.max(1, progress.tools ?? 0)) return WORK;
  return park("waiting", blockedOn.includes("approval") ? "approval" : blockedOn[0]);
}
