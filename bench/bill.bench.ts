// What the same scripted jobs cost in dollars with each package, on a provider's wire format and cache rules.
// The bill does not depend on the machine, so each job runs once.
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { cleanUp, commitProject, makeHome } from "../rig/home.ts";
import { type Call, type Reply, billOf } from "../rig/model.ts";
import { startPi } from "../rig/pi.ts";
import { MODELS, type ProvidersOptions, cacheLife, speaker, startProviders } from "../rig/providers/model.ts";
import type { ProviderRequest } from "../rig/providers/wire.ts";
import { type Scripts, calls, follow, range, until } from "../rig/script.ts";
import { FILES, INSTRUCTION_TOKENS, JOBS, type Job, PRESETS, prose } from "./bill/jobs.ts";
import { CONTENDERS, type Contender } from "./fanout/contenders.ts";
import { type Options, choose, printTable } from "./kit.ts";

const PREFILL_MS = 600;
const PATIENCE_MS = 180_000;
/** For any turn that a contender still gives the parent once it holds every result. */
const SETTLE_MS = 1500;
/** An entry is there at once and never expires. */
const IDEAL_CACHE: ProvidersOptions = { mock: { cacheLifeMs: Infinity } };

const holdsAll = ({ heard }: ProviderRequest, word: string, { size }: Job): boolean =>
  range(size).every((i) => heard.includes(`${word}-a${i}.`));

function scriptsOf(job: Job, { fanOut, enable }: Contender): Scripts<ProviderRequest> {
  const names = range(job.size).map((i) => `a${i}`);
  const start = fanOut(
    names.map((name) => `TASK-${name} Look into it.`),
    job.fork,
  ).map(([tool, args], i): Call => [tool, { ...(args as object), ...job.options?.(i) }]);
  const opening = [...(enable ? [calls(enable)] : []), calls(...start)];
  const more = job.continues ? [calls(...names.map((id): Call => ["message_agent", { id, message: "Go on." }]))] : [];
  const work = (name: string, i: number): (Reply | string)[] => [
    ...job.steps(i),
    `RESULT-${name}.`,
    ...job.steps(i),
    `MORE-${name}.`,
  ];
  return {
    root: (request) => opening.shift() ?? (holdsAll(request, "RESULT", job) ? more.shift() : undefined),
    ...Object.fromEntries(names.map((name, i) => [name, work(name, i)])),
  };
}

/** Dollars, less the parent's own conversation, which the user pays for with or without agents. */
async function bill(model: string, job: Job, contender: Contender, cache: ProvidersOptions): Promise<number> {
  const providers = await startProviders(model, follow(scriptsOf(job, contender), speaker), cache);
  const folder = mkdtempSync(join(tmpdir(), "bench-"));
  const { env, files, ...setUp } = contender.setUp(folder, 2 * job.size);
  const home = makeHome(providers, { ...setUp, files: { ...files, ...FILES, ...(job.options && PRESETS) } });
  try {
    commitProject(home);
    const pi = startPi(home, { env });
    await pi.prompt(`ROOT ${prose(job.history, 5)}`);
    // Only the last of a chain reports to the parent.
    const last = `${job.continues ? "MORE" : "RESULT"}-a${job.size - 1}.`;
    const isOver = (request: ProviderRequest): boolean =>
      request.who === "root" &&
      (job.isChain ? request.heard.includes(last) : holdsAll(request, job.continues ? "MORE" : "RESULT", job));
    await until(`the results of "${job.title}"`, () => providers.requests.some(isOver), PATIENCE_MS);
    await sleep(SETTLE_MS);
    await pi.stop();
    const [broken] = providers.rejected();
    if (broken) throw new Error(`A request broke a rule of the API: ${broken}`);
    const [first] = providers.requests;
    const own = first ? (first.promptCost * (job.history + INSTRUCTION_TOKENS)) / first.usage.total : 0;
    return billOf(providers.requests) - own;
  } finally {
    cleanUp(home);
    rmSync(folder, { recursive: true, force: true });
    providers.close();
  }
}

export default async function run(options: Options): Promise<void> {
  const { shape, provider = "anthropic", contenders = ["ours", "tintinweb", "pi-subagents"] } = options;
  const [[, model] = ["", ""]] = choose("provider", MODELS, [provider]);
  const peers = choose("contender", CONTENDERS, contenders).filter(([name]) => name !== "ours");
  const { ours } = CONTENDERS;
  if (!ours) return;
  const dollars = (amount: number): string => `$${amount.toFixed(3)}`;
  const times = (ratio: number): string => `${ratio.toFixed(2)}x`;
  const rows = [];
  for (const [, job] of choose("job", JOBS, shape?.split(",") ?? Object.keys(JOBS))) {
    console.error(`${job.title}…`);
    const cache = cacheLife(job.life ?? 300, PREFILL_MS);
    const paid = await bill(model, job, ours, cache);
    const ideal = await bill(model, { ...job, options: job.plain ?? job.options }, ours, IDEAL_CACHE);
    const theirs: number[] = [];
    for (const [, peer] of job.options ? [] : peers) theirs.push(await bill(model, job, peer, cache));
    const rivals = theirs.length > 0 ? [...theirs.map(dollars), times(Math.min(...theirs) / paid)] : [];
    rows.push([job.title, dollars(paid), dollars(ideal), times(paid / ideal), ...rivals]);
  }
  const head = ["Job", "Ours", "Ideal", "Ours / ideal", ...peers.map(([name]) => name)];
  printTable(`The bill on ${model}`, peers.length > 0 ? [...head, "Cheaper peer / ours"] : head, rows);
}
