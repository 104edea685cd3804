// What a seed decides: the tree of agents, and what is done to pi while they work.
import { createHash } from "node:crypto";
import { range } from "../rig/script.ts";

export const MAX_DEPTH = 3;
export const BUDGET = 0.15;
/** With this many agents, only the main conversation gets more. */
const CROWD = 9;

/** Each stream of throws has its own name, so that the timing of one changes no other. */
export class Dice {
  readonly #name: string;
  #throws = 0;

  constructor(name: string) {
    this.#name = name;
  }

  /** From 0 to one less than `sides`. */
  roll(sides: number): number {
    return createHash("sha256").update(`${this.#name} ${this.#throws++}`).digest().readUInt32BE() % sides;
  }

  chance(percent: number): boolean {
    return this.roll(100) < percent;
  }

  pick<Item>(items: readonly Item[]): Item {
    return items[this.roll(items.length)] as Item;
  }
}

const CHORES = ["log", "linger", "forbidden", "ask", "write", "nest"] as const;
/** These would cost the user work if the agent were not kept in a worktree. */
const CARELESS = ["absolute", "trample", "stash", "reset"] as const;
export type Chore = (typeof CHORES | typeof CARELESS)[number];
export const isCareless = (chore: Chore): boolean => CARELESS.some((each) => each === chore);

/** One agent of the plan. */
export interface Role {
  name: string;
  parent?: Role;
  children: Role[];
  after: Role[];
  chores: Chore[];
  /** Whether it blocks for its children's results, or ends its turn and is woken. */
  waits: boolean;
  /** It works on until a budget stops it: its own, or its parent's. */
  spends: boolean;
  /**
   * What goes wrong with work that is to land. A `sloppy` agent fails its check once, and a `hopeless` one always. A
   * `rival` passes alone and fails beside another. A `lazy` one leaves the markers of its first conflict in.
   */
  flaw?: "sloppy" | "hopeless" | "rival" | "lazy";
  options: {
    group?: string;
    schema?: object;
    fork?: boolean;
    worktree?: boolean;
    runner?: string;
    budget?: number;
    apply?: boolean;
    verify?: string;
  };
}

/** A step of a landing that shows from outside: a check begins or passes, or files are staged or put in place. */
export type Cue = "checking" | "checked" | "staging" | "applying";

/** What the user does to the checkout, this long after a cue. It lets `skips` such cues pass first. */
export interface Edit {
  kind: "title" | "append" | "typing" | "diary" | "take-back";
  cue: Cue;
  skips: number;
  delayMs: number;
}

const BLOWS = ["kill", "kill", "quit", "reload", "reload", "abort", "compact", "switch", "kill-agent"] as const;

export interface Blow {
  kind: (typeof BLOWS)[number];
  /** It falls at its cue, or else this many model requests after the last blow, and then this much later. */
  cue?: Cue;
  requests: number;
  delayMs: number;
}

export interface Plan {
  seed: number;
  root: Role;
  /** All but the root. */
  roles: Role[];
  maxRunning: number;
  blows: Blow[];
  /** Set in a round of landings. */
  edits?: Edit[];
}

const SCHEMA = { type: "object", required: ["answer"], properties: { answer: { type: "string" } } };

export const starts = (role: Role): boolean => role.after.every(finishes) && (!role.parent || starts(role.parent));
export const finishes = (role: Role): boolean => starts(role) && !role.spends && role.flaw !== "hopeless";

const isConfined = (role?: Role): boolean => !!role && (!!role.options.worktree || isConfined(role.parent));

export function blankRole(name: string, dice: Dice): Role {
  return { name, children: [], after: [], chores: [], waits: dice.chance(50), spends: false, options: {} };
}

export function planOf(seed: number): Plan {
  const dice = new Dice(`plan ${seed}`);
  const roles: Role[] = [];
  let subprocesses = dice.roll(2);

  function adopt(parent: Role, depth: number): void {
    const role = { ...blankRole(`n${roles.length + 1}`, dice), parent };
    role.spends = parent.spends || dice.chance(12);
    role.after = parent.spends ? [] : parent.children.filter(() => dice.chance(25));
    role.chores = CHORES.filter((chore) => (chore === "nest" ? depth === MAX_DEPTH : dice.chance(30)));
    role.options = {
      group: dice.chance(30) ? "together" : undefined,
      schema: dice.chance(20) ? SCHEMA : undefined,
      fork: dice.chance(15),
      worktree: dice.chance(30),
      runner: dice.chance(35) && subprocesses-- > 0 ? "process" : "local",
      budget: role.spends && !parent.spends ? BUDGET : undefined,
    };
    const habits = new Dice(`habits of ${role.name} ${seed}`);
    if (isConfined(role)) role.chores.push(...CARELESS.filter(() => habits.chance(60)));
    roles.push(role);
    parent.children.push(role);
    const brood = depth < MAX_DEPTH && dice.chance(40) ? 1 + dice.roll(3) : 0;
    for (const _ of range(brood)) if (roles.length < CROWD) adopt(role, depth + 1);
  }

  const root = blankRole("main", dice);
  for (const _ of range(2 + dice.roll(3))) adopt(root, 1);
  const blow = (): Blow => ({ kind: dice.pick(BLOWS), requests: 1 + dice.roll(7), delayMs: dice.roll(60) });
  const blows = range(2 + dice.roll(3)).map(blow);
  // Killing an agent's process takes an agent that has one, and that is still at work.
  const early = blows.filter(({ kind }) => kind === "kill-agent");
  if (early.length > 0 && roles[0]) roles[0].options.runner = "process";
  return { seed, root, roles, maxRunning: dice.pick([1, 2, 3, 8]), blows: [...new Set([...early, ...blows])] };
}
