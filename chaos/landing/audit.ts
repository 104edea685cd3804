// The promises of `verify` and `apply`, checked against what the user saw and what is on the disk at the end.
import { readdirSync } from "node:fs";
import type { Home } from "../../rig/home.ts";
import { git } from "../checkout.ts";
import type { Ledger } from "../ledger.ts";
import { type Plan, type Role, finishes, starts } from "../plan.ts";
import { LIST, filesOf, lineOf } from "./project.ts";
import type { User } from "./user.ts";

/** Fewer edits than this cannot use up the times that a landing starts over. */
const RESTLESS = 5;

interface Evidence {
  plan: Plan;
  home: Home;
  ledger: Ledger;
  user: User;
}

/** The agent of the main conversation whose landing brings this one's work into the user's files. */
const carrierOf = (role: Role): Role => (role.parent?.parent ? carrierOf(role.parent) : role);

function* wholeOrNot({ home, user }: Evidence, { name }: Role): Iterable<string> {
  const lines = (user.read(LIST) ?? "").split("\n").filter((line) => line === lineOf(name));
  const kept = filesOf(name).filter((file) => !user.takenBack.includes(file));
  const there = kept.filter((file) => user.read(file) === `${name}\n`);
  const found = `${lines.length} lines and ${there.length} of ${kept.length} files`;
  if (lines.length > 1) yield `landed twice: ${name} has ${found}`;
  else if (user.sightings.has(name) ? lines.length + there.length <= kept.length : lines.length + there.length > 0)
    yield `half landed: ${name} has ${found}`;
  if (user.sightings.has(name)) return;
  const onBranches = git(home, "log", "--all", "-m", "--name-only", "--format=");
  if (!filesOf(name).every((file) => onBranches.includes(file))) yield `work thrown away: ${name} is on no branch`;
}

/** A check must have passed on the work together with all that the checkout held by then. */
function* checked({ user }: Evidence, role: Role): Iterable<string> {
  const sighting = user.sightings.get(role.name);
  if (!sighting || !carrierOf(role).options.verify) return;
  const wanted = [role.name, ...sighting.earlier].map(lineOf);
  // Only an agent's latest check counts. A later step's counts too, as it carries work that did not land by itself.
  const latest = new Map(sighting.passes.map((pass) => [pass.agent, pass]));
  if (carrierOf(role) !== role) latest.delete(role.name);
  if (![...latest.values()].some(({ isCurrent, lines }) => isCurrent && wanted.every((line) => lines.includes(line))))
    yield `unchecked: ${role.name} landed on files that no check had passed`;
}

function* reported({ ledger, user }: Evidence, role: Role): Iterable<string> {
  const { name, options } = role;
  const hasLanded = user.sightings.has(name);
  if (hasLanded && !finishes(role)) yield `unchecked: ${name} landed although it never passed`;
  const text = ledger.arrivals.find(({ of }) => of === name)?.text;
  if (!text || !finishes(role)) return;
  if (options.verify && !text.includes("Verified: ")) yield `wrong result: ${name} is not said to be verified`;
  const isSaidToLand = new RegExp(`^Applied: .*${name}-`, "m").test(text);
  const hasExcuse = user.edits.length >= RESTLESS && text.includes("kept changing");
  if (!isSaidToLand && !hasExcuse) yield `wrong result: ${name} is not said to have landed: ${text}`;
  if (isSaidToLand && !hasLanded && role === carrierOf(role)) yield `wrong result: ${name} never landed: ${text}`;
}

export function* auditLandings(evidence: Evidence): Iterable<string> {
  const { plan, home, user } = evidence;
  user.look();
  yield* user.faults;
  if (user.read(LIST) === undefined) yield `edit lost: ${LIST} is gone`;
  const strays = readdirSync(home.cwd).filter((name) => !/\.txt$|^claim-|^\.git|^\.env$|^node_modules$/.test(name));
  if (strays.length > 0) yield `leftover: the checkout holds ${strays.join(", ")}`;
  for (const role of plan.roles.filter(starts))
    for (const check of [wholeOrNot, checked, reported]) yield* check(evidence, role);
}
