import PQueue from "p-queue";
import { type AgentId, isLive } from "../../../domain.ts";
import type { Runner, Up } from "../../../supervisor/runner.ts";
import { Dispatch } from "../../../remote/dispatch.ts";
import { Fleet } from "../../../remote/fleet.ts";
import { checkRemote, remoteUrl, withdraw } from "../../../remote/mirror.ts";
import type { Launch } from "../../../session/launch.ts";
import type { Applied } from "../../../workspace/apply.ts";
import type { Span } from "../../../workspace/branch.ts";
import type { Backend, BackendContext, CreateBackend } from "../backends.ts";
import type { TreeAgent } from "../../config.ts";
import { enterWorktree } from "../worktrees.ts";

const DEFAULT_LEASE_SECONDS = 20;

function leaseMs(): number {
  const text = process.env.TEAM_LEASE_SECONDS?.trim() || String(DEFAULT_LEASE_SECONDS);
  if (/^[1-9]\d{0,4}$/.test(text)) return Number(text) * 1000;
  throw new Error(`TEAM_LEASE_SECONDS must be a whole number from 1 to 99999, not ${JSON.stringify(text)}.`);
}

/** The remote runner of one host. Every remote agent has a worktree here, which follows its checkout on the worker. */
class Remote implements Backend {
  readonly #context: BackendContext;
  /** Each agent's latest run, until the run has ended. */
  readonly #runs = new Map<AgentId, Dispatch>();
  /** Agents whose runs ended in this process, and so left no refs behind. */
  readonly #tidied = new Set<AgentId>();
  /** The git remote's URL, by a directory of the repository, once it has answered. */
  readonly #urls = new Map<string, string>();
  readonly #snapshots = new PQueue({ concurrency: 2 });
  #fleet?: Promise<Fleet>;

  constructor(context: BackendContext) {
    this.#context = context;
    context.supervisor.subscribe((event) => {
      if (event.type !== "status") return;
      this.#runs.get(event.id)?.setWaiting(event.status === "waiting" || event.status === "idle");
    });
  }

  /** Throws what is missing: Redis, its packages, the git remote or a worker. */
  async check(cwd: string): Promise<void> {
    leaseMs();
    const fleet = await this.#connected();
    await this.#urlFor(cwd);
    await fleet.check();
  }

  /** Makes the agent's worktree. Agents take turns, so that workers can start the first before the last worktree is made. */
  async enter(agent: TreeAgent, send: (message: Up) => void): Promise<void> {
    await this.#snapshots.add(async () => {
      if (isLive(agent.status)) await enterWorktree(agent, this.#context.supervisor.tree, send);
    });
  }

  readonly run: Runner<Launch> = (start, send) => {
    const { id } = start;
    const { worktree } = this.#context.supervisor.find(id).facts;
    if (!worktree) throw new Error("A remote agent needs a worktree.");
    const run = new Dispatch(start, send, {
      fleet: () => this.#connected(),
      url: () => this.#urlFor(worktree.gitDir),
      worktree,
      leaseMs: leaseMs(),
      previous: this.#runs.get(id)?.ended,
    });
    this.#runs.set(id, run);
    this.#tidied.add(id);
    void run.ended.then(() => this.#runs.get(id) === run && this.#runs.delete(id));
    return (message) => run.receive(message);
  };

  sendFiles({ id }: TreeAgent): void {
    this.#runs.get(id)?.sendFiles();
  }

  async applyIn({ id, name }: TreeAgent, { branch }: Span, tip?: string): Promise<Applied> {
    const run = this.#runs.get(id);
    if (!run) throw new Error(`${name}, whose files the work is for, is on no worker now.`);
    return run.apply(branch, tip);
  }

  /** Resolves once the agent's worktree has its last checkpoint, which may come after a stop's grace. */
  async release({ id, facts: { worktree } }: TreeAgent): Promise<void> {
    await this.#runs.get(id)?.ended;
    if (!worktree || this.#tidied.has(id)) return;
    const url = await this.#urlFor(worktree.gitDir).catch(() => undefined);
    if (url) await withdraw(worktree, url);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#runs.values()].map(({ ended }) => ended));
    await (await this.#fleet?.catch(() => undefined))?.close();
  }

  async #urlFor(cwd: string): Promise<string> {
    const url = this.#urls.get(cwd) ?? (await remoteUrl(cwd, (await this.#context.connection.ready()).ctx.cwd));
    if (![...this.#urls.values()].includes(url)) await checkRemote(cwd, url);
    this.#urls.set(cwd, url);
    return url;
  }

  #connected(): Promise<Fleet> {
    return (this.#fleet ??= Fleet.connect().catch((error: unknown) => {
      this.#fleet = undefined;
      throw error;
    }));
  }
}

export const createBackend: CreateBackend = (context) => new Remote(context);
