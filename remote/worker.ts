import { realpathSync, writeSync } from "node:fs";
import { hostname } from "node:os";
import * as pi from "@earendil-works/pi-coding-agent";
import { messageOf, oneLine } from "../format.ts";
import { credentialsSaved } from "../session/pi-private.ts";
import { Reaper } from "../system/reaper.ts";
import { git } from "../workspace/git.ts";
import { useClones } from "./caches.ts";
import { hidePasswords, withoutPasswords } from "./environment.ts";
import { Job, type WorkerContext } from "./job.ts";
import { PREFIX, QUEUE, type Ticket } from "./protocol.ts";
import { connect } from "./redis.ts";

const DUPLICATE_SIGNAL_MS = 500;
const RUN_ID = /^[0-9a-f-]{36}$/;

const lineOf = (text: string): string => oneLine(withoutPasswords(text), 1000);

/**
 * Writes straight to file descriptor 1, since pi redirects `process.stdout`. A failed write must not harm any agent.
 */
function log(text: string): void {
  try {
    writeSync(1, `${new Date().toISOString()} ${lineOf(text)}\n`);
  } catch {
    // The pipe is closed or full.
  }
}

/**
 * The worker's entry, which cli.js has pi load as an extension. It never returns, so pi starts no session or signal
 * handler.
 */
export default async function worker(): Promise<never> {
  try {
    await serve(Number(process.env.PI_AGENT_WORKER_CONCURRENCY));
  } catch (error) {
    writeSync(2, `${lineOf(messageOf(error))}\n`);
    process.exit(1);
  }
  process.exit(0);
}

async function createContext(onWaiting: () => void): Promise<WorkerContext> {
  if (!pi.ModelRuntime) throw new Error(`A worker needs pi 1.10 or later, and this is pi ${pi.VERSION}.`);
  hidePasswords();
  const connection = await connect();
  const reaper = new Reaper();
  const runs = realpathSync(reaper.scratch);
  await git(runs, ["--version"]);
  // This loads the machine's own extensions, for their providers only.
  const { modelRuntime, settingsManager, resourceLoader, diagnostics } = await pi.createAgentSessionServices({
    cwd: runs,
  });
  for (const { message } of diagnostics) log(message);
  if (modelRuntime.getAvailableSnapshot().length === 0) {
    throw new Error("pi has no model credentials on this machine. Run pi and use /login, or set a provider's API key.");
  }
  const cache = useClones(pi.getAgentDir());
  return {
    name: `${hostname()}:${process.pid}`,
    connection,
    modelRuntime,
    isShared: true,
    reaper,
    settings: settingsManager.getGlobalSettings(),
    skills: resourceLoader.getSkills().skills,
    folders: { cache, runs },
    log,
    onWaiting,
  };
}

/** Takes jobs until a signal arrives, and resolves once the running jobs have ended. */
async function serve(concurrency: number): Promise<void> {
  const jobs = new Set<Job>();
  let isDraining = false;
  const context = await createContext(() => {
    const waiting = [...jobs].filter(({ isWaiting }) => isWaiting);
    // A draining worker hands waiting jobs back: they may wait for an agent that needs a worker, or an absent user.
    if (isDraining) return waiting.forEach((job) => job.giveUp("shut down", true));
    const hasMoreRoom = concurrency + waiting.length > queue.concurrency;
    queue.concurrency = concurrency + waiting.length;
    // BullMQ looks at its concurrency only when a job ends, or when it resumes.
    if (hasMoreRoom) void Promise.all([queue.pause(true), queue.resume()]);
  });
  const { bullmq, options, address, redis } = context.connection;
  const run = async ({ id = "", data }: { id?: string; data: Ticket }): Promise<void> => {
    if (!RUN_ID.test(id)) return;
    const job = new Job(id, data, context);
    jobs.add(job);
    await job.ended;
    jobs.delete(job);
    context.onWaiting();
  };
  // The supervisor restarts a lost run, from its checkpoint and within its limits. BullMQ must not do so too.
  const queue = new bullmq.Worker<Ticket>(QUEUE, run, {
    connection: options,
    prefix: PREFIX,
    concurrency,
    maxStalledCount: 0,
    lockDuration: 10_000,
    stalledInterval: 5000,
    runRetryDelay: 500,
  }).on("error", () => {});

  let isAway = false;
  redis.on("close", () => {
    if (!isAway) log(`The Redis at ${address} is away; reconnecting`);
    isAway = true;
  });
  redis.on("ready", () => {
    log(`The Redis at ${address} is back`);
    isAway = false;
  });
  // One agent's stray promise must not end all the others.
  process.on("unhandledRejection", (error) => log(`Unhandled: ${messageOf(error)}`));

  const drained = new Promise<void>((resolve) => {
    let signals = 0;
    let lastAt = 0;
    const drain = (): void => {
      // One Ctrl+C arrives twice: from the terminal, and passed on by npx.
      if (Date.now() - lastAt < DUPLICATE_SIGNAL_MS) return;
      lastAt = Date.now();
      if (++signals > 2) return resolve();
      if (signals === 2) return jobs.forEach((job) => job.giveUp("shut down", true));
      log(`Draining ${jobs.size} agent(s). Signal again to hand them back unfinished.`);
      isDraining = true;
      context.onWaiting();
      // An agent that was stopped may have left an OAuth refresh under way, whose token must be saved.
      void queue
        .close()
        .then(() => credentialsSaved(context.modelRuntime))
        .then(resolve);
    };
    for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, drain);
  });
  await queue.waitUntilReady();
  log(`Worker ${context.name} is ready on ${address}, for ${concurrency} at a time`);
  await drained;
  log("Stopped");
}
