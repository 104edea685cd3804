/** One attempt to deliver an agent's final answer: the check, then the merge, the check again and the apply. */
import { type Letter, isSettled } from "../../domain.ts";
import { messageOf } from "../../format.ts";
import type { Obstacle } from "../../notes.ts";
import { withoutAdvice } from "../../prompts/advice.ts";
import { CAUSES, checkFailed, conflicts, markersStillIn } from "../../prompts/landing.ts";
import type { Cue } from "../../session/cues.ts";
import type { CheckReport, DeliveryStep, Ending } from "../../session/delivery.ts";
import { isOffMachine } from "../../session/runners.ts";
import type { Link } from "../../supervisor/link.ts";
import type { Supervisor } from "../../supervisor/supervisor.ts";
import { untilAborted } from "../../system/deadline.ts";
import { type Work, mergeCheckout, pinTo, pinWork, publish } from "../../workspace/landing.ts";
import { markersLeft } from "../../workspace/markers.ts";
import { pinnedIn } from "../../workspace/pin.ts";
import type { Worktree } from "../../workspace/record.ts";
import type { CheckoutState } from "../../workspace/save.ts";
import { branchOf, openWorktree } from "../../workspace/worktree.ts";
import { type AgentConfig, type TreeAgent, configOf } from "../config.ts";
import type { Backends } from "../run/backends.ts";
import { closeOptionsOf } from "../run/worktrees.ts";
import { type Checkout, checkoutOf } from "./checkout.ts";
import { type DeliveryFacts, deliveryOf } from "./facts.ts";
import { type PermissionParts, writeObstacle } from "./permission.ts";
import type { LandingQueue, Turn } from "./queue.ts";
import { noteDelivery, noteLanded, pathsOf, reconcile } from "./record.ts";
import { nextResult } from "./settled.ts";

/** How often a failed check, or a marker that is left, goes back to the agent. */
const MAX_MISSES = 3;
/** How often a landing starts over because the checkout was changed from outside the queue. */
const MAX_ROUNDS = 5;

const FINISH: Ending = { do: "finish" };
const LISTEN: Ending = { do: "listen" };

export interface DeliveryParts extends PermissionParts {
  supervisor: Supervisor<AgentConfig>;
  backends: Pick<Backends, "get">;
  queue: LandingQueue;
}

/** Each `yield` has the agent's run carry out a check, and gets its report. */
export type Steps<Value> = AsyncGenerator<DeliveryStep, Value, CheckReport>;

interface Site {
  worktree: Worktree;
  checkout: Checkout;
  turn: Turn;
}

/** For each task: its conflicts that no other landing explains, and the queue's count at its latest conflict. */
const conflictRounds = new WeakMap<TreeAgent["currentTask"], { count: number; landed: number }>();

export function letterTo({ id }: TreeAgent, text: string, cue: Cue): Letter {
  return { id: "", from: id, kind: "message", author: "supervisor", text, cue };
}

export class Delivery {
  readonly #parts: DeliveryParts;
  readonly #agent: TreeAgent;
  readonly #link: Link;
  readonly #misses: number;
  readonly #command?: string;
  readonly #isOrdered: boolean;

  /** `misses` is how many of the agent's answers have been sent back so far. */
  constructor(parts: DeliveryParts, agent: TreeAgent, link: Link, misses: number) {
    this.#parts = parts;
    this.#agent = agent;
    this.#link = link;
    this.#misses = misses;
    this.#command = configOf(agent).contract?.verify;
    this.#isOrdered = deliveryOf(agent).isOrdered ?? false;
  }

  async *steps(): Steps<Ending> {
    const agent = this.#agent;
    const { worktree } = agent.facts;
    const lands = configOf(agent).apply || this.#isOrdered;
    this.#note({ isVerified: false, obstacle: undefined, checkOutput: undefined });
    try {
      if (!worktree) return (yield* this.#check()) ?? this.#finish();
      const ending = yield* this.#deliver(worktree, lands);
      if (ending.do === "correct" || ending.do === "listen") await openWorktree(worktree);
      return ending;
    } finally {
      this.#show("");
    }
  }

  async *#deliver(worktree: Worktree, lands: boolean): Steps<Ending> {
    const agent = this.#agent;
    this.#show(lands ? "landing" : "verifying");
    await reconcile(this.#parts.supervisor, agent);
    const { work, leftOnDisk } = await pinWork(worktree, closeOptionsOf(agent, worktree));
    const marked = await markersLeft(worktree.gitDir, work);
    if (marked.length > 0)
      return this.#miss(markersStillIn(marked), { kind: "conflicts", paths: marked }, CAUSES.markers(marked));
    const obstacle = lands ? await this.#obstacleTo(worktree, work, leftOnDisk) : "nothing";
    // A person's landing is checked once, on the merged files.
    const failure = this.#isOrdered && !obstacle ? undefined : yield* this.#check(work);
    if (failure) return failure;
    if (!pinnedIn(worktree.dir)) return LISTEN;
    // Work in other repositories stays only if the worktree is saved in the usual way.
    if (leftOnDisk.length > 0) await openWorktree(worktree);
    if (obstacle) return this.#finish(obstacle === "nothing" ? undefined : obstacle);

    const checkout = checkoutOf(agent, worktree, this.#parts.backends);
    const turn = this.#parts.queue.join(checkout.top);
    try {
      if (turn.ready) await this.#waitFor(turn.ready);
      const winner = await this.#winnerOfRace();
      if (!winner) return yield* this.#land({ worktree, checkout, turn }, work);
      turn.leave();
      this.#parts.supervisor.resume([winner]);
      if (!isSettled(winner.status)) await this.#waitFor(nextResult(this.#parts.supervisor, winner));
      return LISTEN;
    } catch (error) {
      this.#link.signal.throwIfAborted();
      const cause = messageOf(error);
      // The files may be half merged, so they are not known to pass.
      return this.#command ? { do: "fail", cause } : this.#finish({ kind: "error", cause });
    } finally {
      turn.leave();
    }
  }

  /** Why the work need not join the queue at all, if so. */
  async #obstacleTo(worktree: Worktree, work: Work, leftOnDisk: string[]): Promise<Obstacle | "nothing" | undefined> {
    if (leftOnDisk.length > 0) return { kind: "leftOnDisk", paths: leftOnDisk };
    const [span, paths] = await Promise.all([branchOf(worktree), pathsOf(worktree, work)]);
    if (span?.applied === work.tip || (paths.length === 0 && !span?.applied)) return "nothing";
    if (this.#isOrdered) return undefined;
    if (this.#agent.facts.landing?.tip === work.tip) return { kind: "undone" };
    return writeObstacle(this.#parts, this.#agent, { ...worktree, top: worktree.repo, paths: [] }, this.#link.signal);
  }

  /** The agent's turn in the queue. */
  async *#land(site: Site, first: Work): Steps<Ending> {
    const { worktree, checkout, turn } = site;
    let work = first;
    // With no check to run on the merged files, applying merges by itself, and only a conflict needs the worktree.
    let mustMerge = this.#command !== undefined;
    for (let round = 0; round < MAX_ROUNDS; round++) {
      this.#link.signal.throwIfAborted();
      this.#show("landing");
      const now = mustMerge ? (turn.takeState() ?? (await checkout.read())) : undefined;
      if (now) {
        const merged = await mergeCheckout(worktree, work, checkout.top, now);
        // The next step replaces the worktree's files.
        if (this.#isWanted(worktree)) return LISTEN;
        if (merged.conflicts.length > 0) return this.#sendBack(worktree, work, merged);
        if (merged.work !== work) await pinTo(worktree, (work = merged.work));
        const failure = yield* this.#check(work, work !== first);
        if (failure) return failure;
      }
      const ending = await this.#apply(site, work, now);
      if (ending) return ending;
      mustMerge = true;
    }
    return this.#finish({ kind: "keptChanging" });
  }

  /** Undefined if the checkout must be merged again. */
  async #apply({ worktree, checkout, turn }: Site, work: Work, now?: CheckoutState): Promise<Ending | undefined> {
    const { supervisor } = this.#parts;
    const agent = this.#agent;
    const { signal } = this.#link;
    this.#show("landing");
    const isPublished = checkout.isUsers && !isOffMachine(configOf(agent));
    const [paths] = await Promise.all([pathsOf(worktree, work), isPublished || publish(worktree, work)]);
    const files = { ...worktree, top: checkout.top, paths };
    const obstacle = this.#isOrdered ? undefined : await writeObstacle(this.#parts, agent, files, signal);
    signal.throwIfAborted();
    if (this.#isWanted(worktree)) return LISTEN;
    if (obstacle) return this.#finish(obstacle);
    const earlier = agent.facts.landing;
    supervisor.note(agent, { landing: { tip: work.tip, isDone: false } });
    const result = await checkout.apply(work, now);
    if (result.applied) {
      turn.landed(now && checkout.isUsers ? { ...now, tree: work.tree, staged: work.tree } : undefined);
      noteLanded(supervisor, agent, work.tip, result.files);
      return this.#finish();
    }
    supervisor.note(agent, { landing: earlier });
    return !now || result.isOutdated ? undefined : this.#finish({ kind: "inTheWay", paths: result.conflicts });
  }

  /** Whether a person, a message or a child that is at work again may change the work, which then must not land yet. */
  #isWanted({ dir }: Worktree): boolean {
    const agent = this.#agent;
    const hasMessage = this.#parts.supervisor
      .unreadMail(agent)
      .some((letter) => letter.kind === "message" && !letter.quiet);
    return agent.held || !!agent.stopping || hasMessage || agent.unsettledBelow > 0 || !pinnedIn(dir);
  }

  async #sendBack(worktree: Worktree, own: Work, merged: { work: Work; conflicts: string[] }): Promise<Ending> {
    const { currentTask } = this.#agent;
    const paths = merged.conflicts;
    if (this.#isOrdered) return { do: "fail", cause: CAUSES.conflicts(paths) };
    const landed = this.#parts.queue.landings;
    const before = conflictRounds.get(currentTask) ?? { count: 0, landed };
    const count = before.count + (before.landed === landed ? 1 : 0);
    conflictRounds.set(currentTask, { count, landed });
    if (count > MAX_ROUNDS) return this.#finish({ kind: "keptChanging" });
    const earlier = deliveryOf(this.#agent).sentBack ?? { paths: [], commit: own.tip };
    this.#note({ sentBack: { ...earlier, paths: [...new Set([...earlier.paths, ...paths])] } });
    await pinTo(worktree, merged.work);
    const letter = letterTo(this.#agent, conflicts(paths, own.tip), { kind: "conflicts", paths });
    return { do: "correct", letter, isMiss: false };
  }

  /** Undefined if the check passes, or has passed on exactly this work. */
  async *#check(work?: Work, isMerged = false): Steps<Ending | undefined> {
    const command = this.#command;
    if (!command || (work && deliveryOf(this.#agent).passedOn === work.tree)) return undefined;
    this.#show("verifying");
    const { kind, output } = yield { do: "check", command };
    if (kind === "interrupted") return LISTEN;
    if (kind === "blocked") return { do: "fail", cause: CAUSES.blocked(command, withoutAdvice(output)) };
    this.#note(kind === "passed" ? { passedOn: work?.tree } : { checkOutput: output });
    if (kind === "passed") return undefined;
    const cue: Cue = { kind: "checkFailed", command, output };
    return this.#miss(checkFailed(command, output, isMerged), cue, CAUSES.check(command));
  }

  #miss(text: string, cue: Cue, cause: string): Ending {
    if (this.#isOrdered || this.#misses >= MAX_MISSES) return { do: "fail", cause };
    return { do: "correct", letter: letterTo(this.#agent, text, cue), isMiss: true };
  }

  #finish(obstacle?: Obstacle): Ending {
    this.#note({ isVerified: true, obstacle });
    return FINISH;
  }

  /** A rival that has landed but not yet settled. Its end stops this agent, so that a race lands one fix. */
  async #winnerOfRace(): Promise<TreeAgent | undefined> {
    const agent = this.#agent;
    const { group, strategy } = agent.spec;
    if (strategy !== "race" || this.#isOrdered) return undefined;
    for (const rival of agent.parent?.children ?? []) {
      if (rival === agent || rival.spec.group !== group || isSettled(rival.status)) continue;
      await reconcile(this.#parts.supervisor, rival);
      if (deliveryOf(rival).applied) return rival;
    }
    return undefined;
  }

  /** The agent gives up its run slot meanwhile, since whoever is ahead may need that slot. */
  #waitFor(event: Promise<unknown>): Promise<unknown> {
    return this.#parts.supervisor.block(this.#agent, "queue", untilAborted(event, this.#link.signal));
  }

  #note(facts: DeliveryFacts): void {
    noteDelivery(this.#parts.supervisor, this.#agent, facts);
  }

  #show(stage: "verifying" | "landing" | ""): void {
    this.#link.send({ type: "progress", progress: { stage } });
  }
}
