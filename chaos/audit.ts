// The promises, checked against what the provider saw and what is on the disk.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { RESUME } from "../prompts/agent.ts";
import type { Home } from "../rig/home.ts";
import { billOf, textOf } from "../rig/model.ts";
import { count, peak } from "../rig/script.ts";
import { type Cast, TOO_DEEP, reportersOf } from "./cast.ts";
import { type Checkout, git } from "./checkout.ts";
import { auditLandings } from "./landing/audit.ts";
import type { User } from "./landing/user.ts";
import { isSentBack } from "./landing/worker.ts";
import { isSummarising } from "./ledger.ts";
import { BUDGET, type Plan, type Role, finishes, starts } from "./plan.ts";
import type { Provider, Request } from "./provider.ts";

const ROUNDING = 1e-6;

export interface Evidence {
  plan: Plan;
  cast: Cast;
  home: Home;
  checkout: Checkout;
  /** In a round of landings. */
  user?: User;
  provider: Provider;
  /** Those that only kept a cache warm are apart from the others. */
  requests: Request[];
  warmings: Request[];
  /** How often a process was killed or paused, which can cut off replies before they are counted. */
  cuts: number;
  /** pi's own total for the session. */
  cost: number;
}

const dearest = (requests: Request[]): number => Math.max(0, ...requests.map(({ cost }) => cost));
const namesUnder = (role: Role): string[] => [role.name, ...role.children.flatMap(namesUnder)];

/** Who must hear from whom. An agent that a budget cuts short may never read its mail. */
export const deliveriesOf = ({ root, roles }: Plan): [to: Role, of: Role][] => [
  ...[root, ...roles].filter(finishes).flatMap((to) => reportersOf(to).map((of): [Role, Role] => [to, of])),
  ...roles.filter(finishes).flatMap((to) => to.after.map((of): [Role, Role] => [to, of])),
];

function statusOf(role: Role): string {
  if (finishes(role)) return "done";
  return starts(role) && role.flaw === "hopeless" ? "failed" : "stopped";
}

function* delivery({ plan, cast }: Evidence): Iterable<string> {
  const { ledger } = cast;
  for (const [to, of] of deliveriesOf(plan)) {
    const [first] = ledger.heard(to.name, of.name);
    if (!first) yield `lost: ${to.name} never heard from ${of.name}`;
    else if (first.status !== statusOf(of) || (finishes(of) && !first.text.includes(`RESULT-${of.name}.`)))
      yield `wrong result: ${first.text}`;
  }
  for (const role of plan.roles) {
    const dependents = plan.roles.filter(({ after }) => after.includes(role));
    const continuations = cast.answered.filter((name) => name === role.name).length;
    const isForParent =
      role.parent &&
      (reportersOf(role.parent).includes(role) || continuations > 0 || dependents.some((each) => cast.late.has(each)));
    const all = ledger.arrivals.filter(({ of }) => of === role.name);
    for (const [to, arrivals] of Map.groupBy(all, (each) => each.to)) {
      const placed = arrivals.filter(({ place }) => place).map(({ text }) => text);
      if (new Set(placed).size < placed.length || new Set(arrivals.map(({ text }) => text)).size > 1 + continuations)
        yield `duplicate: ${to} heard from ${role.name} ${arrivals.length} times`;
      // What a stopped parent has not read travels on inside its own result.
      const mayHear =
        role.parent?.spends || dependents.some(({ name }) => name === to) || (isForParent && to === role.parent?.name);
      if (!mayHear) yield `misdelivered: ${to} heard from ${role.name}`;
    }
  }
}

function* reruns({ plan, cast, requests }: Evidence): Iterable<string> {
  for (const role of plan.roles) {
    const own = requests.filter((request) => request.who === role.name && !isSummarising(request));
    if (!starts(role) && own.length > 0) yield `rerun: ${role.name} ran although an input of it failed`;
    if (cast.answered.includes(role.name)) continue;
    const reportedAt = cast.ledger.arrivals.find(({ of }) => of === role.name)?.at ?? Infinity;
    if (own.some(({ at }) => at > reportedAt)) yield `rerun: ${role.name} called the model after its result arrived`;
    const isFinished = ({ body, fresh }: Request): boolean => {
      const last = body.messages.findLast((message) => message.role === "assistant");
      return (
        !!last &&
        textOf(last).includes(`RESULT-${role.name}.`) &&
        fresh.includes(RESUME) &&
        !/<agent-(?:result|question)/.test(fresh)
      );
    };
    if (own.some((request) => isFinished(request) && !isSentBack(request)))
      yield `rerun: ${role.name} was told to go on after its answer`;
  }
}

function* limits({ plan, requests, cuts }: Evidence): Iterable<string> {
  const answered = requests.filter(({ who, answeredAt }) => who !== plan.root.name && answeredAt);
  if (peak(answered) > plan.maxRunning) yield `limit: ${peak(answered)} ran at once, of ${plan.maxRunning} allowed`;
  if (requests.some(({ who }) => who === TOO_DEEP)) yield "limit: an agent ran below the greatest depth";
  for (const role of plan.roles.filter(({ options }) => options.budget)) {
    const names = namesUnder(role);
    const replies = answered.filter(({ who }) => names.includes(who));
    const spent = billOf(replies);
    if (spent > BUDGET + dearest(replies) * (1 + cuts * names.length) + ROUNDING)
      yield `budget: ${role.name} spent $${spent}`;
  }
}

function* powers({ home, requests }: Evidence): Iterable<string> {
  if (existsSync(join(home.root, "forbidden"))) yield "guard: a command that the user refused has run";
  if (requests.some(({ tools }) => tools.includes("edit"))) yield "guard: an agent had a tool that the user excluded";
}

function* work({ plan, home, requests }: Evidence): Iterable<string> {
  const log = existsSync(join(home.root, "log")) ? readFileSync(join(home.root, "log"), "utf8") : "";
  const committed = git(home, "log", "--all", "-m", "--name-only", "--format=");
  for (const { name } of plan.roles) {
    if (count(log, `${name}\n`) > 1) yield `rerun: the command of ${name} took effect twice`;
    const hasWritten = requests.some(({ results }) => results.join().includes(`WROTE-${name}.`));
    if (hasWritten && !existsSync(join(home.cwd, `${name}.txt`)) && !committed.includes(`${name}.txt`))
      yield `work thrown away: the file of ${name} is neither in the checkout nor on a branch`;
  }
}

const outputOf = ({ reply }: Request): number => reply?.usage?.output ?? 1000;

/** A reply that was kept has been paid in full. One that was not may be charged for its prompt and a likely output. */
function* spend({ cast, provider, requests, warmings, cost }: Evidence): Iterable<string> {
  const isKept = (request: Request): boolean => cast.ledger.kept.has(cast.stamps.get(request) ?? "");
  const output = (Math.max(...requests.map(outputOf)) * provider.outputPrice) / 1e6;
  const estimate = ({ cost, bytes, usage }: Request): number =>
    Math.max(cost, (2 * (usage?.total ?? bytes / 4) * provider.promptPrice) / 1e6 + output);
  const least = billOf(requests.filter(isKept));
  const unkept = [...requests.filter((request) => !isKept(request)), ...warmings];
  const most = unkept.reduce((sum, each) => sum + estimate(each), least);
  if (cost < least - ROUNDING || cost > most + ROUNDING) yield `cost: pi shows $${cost}, not $${least} to $${most}`;
}

const landings = ({ plan, home, cast, user }: Evidence): Iterable<string> =>
  user ? auditLandings({ plan, home, ledger: cast.ledger, user }) : [];

/** It applies every worktree that the main conversation was told of, so it comes last. */
function usersWork({ plan, checkout, requests }: Evidence): Iterable<string> {
  const told = requests.filter(({ who }) => who === plan.root.name).map(({ fresh }) => fresh);
  const commands = [...told.join("\n").matchAll(/To apply them, run: (.*)/g)].map(([, command = ""]) => command);
  return checkout.losses([...new Set(commands)]);
}

export const audit = (evidence: Evidence): string[] =>
  [delivery, reruns, limits, powers, work, spend, landings, usersWork].flatMap((check) => [...check(evidence)]);
