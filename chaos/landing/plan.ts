// What a seed decides in a round of landings: who works, how well, and when the user edits and the blows fall.
import { range } from "../../rig/script.ts";
import { type Blow, type Cue, Dice, type Edit, type Plan, type Role, blankRole } from "../plan.ts";
import { checkCommand } from "./project.ts";

const BLOWS = ["kill", "kill", "kill", "kill", "kill", "quit", "reload", "switch", "kill-agent"] as const;
const CUES = ["checking", "checking", "checked", "staging", "applying"] as const;
const EDITS = ["title", "typing", "append", "diary", "take-back"] as const;

/** A merge and an apply take some tens of milliseconds each, and the replacing of the files far less. */
const LONGEST_DELAY_MS = { checking: 30, checked: 200, staging: 6, applying: 0 };

/** It causes no conflict, so only the comparison before the apply can notice it. */
const DURING_A_CHECK: Edit = { kind: "diary", cue: "checking", skips: 0, delayMs: 0 };

const delayAfter = (cue: Cue | undefined, dice: Dice): number => dice.roll(1 + LONGEST_DELAY_MS[cue ?? "checked"]);

export function landingPlanOf(seed: number): Plan {
  const dice = new Dice(`landing ${seed}`);
  const root = blankRole("main", dice);
  const roles: Role[] = [];
  let subprocesses = dice.chance(30) ? 1 : 0;

  function adopt(parent: Role): Role {
    const role = { ...blankRole(`n${roles.length + 1}`, dice), parent };
    const verify = dice.chance(80) ? checkCommand(role.name) : undefined;
    role.options = { apply: true, verify, runner: dice.chance(50) && subprocesses-- > 0 ? "process" : "local" };
    role.after = parent.children.filter(() => dice.chance(12));
    role.flaw = dice.pick(verify ? [undefined, "sloppy", "lazy", "rival", "rival"] : [undefined, "lazy"]);
    roles.push(role);
    parent.children.push(role);
    return role;
  }

  for (const _ of range(2 + dice.roll(3))) {
    const role = adopt(root);
    if (dice.chance(20)) adopt(role).flaw = dice.pick([undefined, "lazy"]);
    else if (role.options.verify && dice.chance(10)) role.flaw = "hopeless";
  }
  const hasSubprocess = roles.some(({ options }) => options.runner === "process");
  const blow = (): Blow => {
    const kind = dice.pick(BLOWS.filter((each) => hasSubprocess || each !== "kill-agent"));
    const cue = dice.chance(75) ? dice.pick(CUES) : undefined;
    return { kind, cue, requests: 1 + dice.roll(7), delayMs: delayAfter(cue, dice) };
  };
  const edit = (): Edit => {
    const cue = dice.pick(CUES);
    return {
      kind: dice.pick(EDITS),
      cue,
      skips: cue === "checking" ? dice.roll(4) : 0,
      delayMs: delayAfter(cue, dice),
    };
  };
  return {
    seed,
    root,
    roles,
    maxRunning: dice.pick([1, 2, 8]),
    blows: range(1 + dice.roll(3)).map(blow),
    edits: [...range(3 + dice.roll(6)).map(edit), ...range(dice.chance(40) ? 4 : 0).map(() => DURING_A_CHECK)],
  };
}
