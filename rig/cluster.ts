// A Redis on loopback, a bare git remote and real workers, each worker under a home of its own.
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { type AddressInfo, createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Home, type HomeOptions, PACKAGE, cleanUp, makeHome } from "./home.ts";
import type { Model } from "./model.ts";
import { until } from "./script.ts";

export const PASSWORD = "s3cret/pa@ss";

export interface Started {
  child: ChildProcess;
  output: string;
  /** The exit code. */
  exited: Promise<number | null>;
}

export interface Worker extends Started {
  home: Home;
}

export interface WorkerOptions extends HomeOptions {
  concurrency?: number;
  env?: Record<string, string>;
  /** Stands in for this checkout's command. */
  command?: string;
}

export function start(command: string, args: string[], options: { cwd: string; env?: NodeJS.ProcessEnv }): Started {
  const child = spawn(command, args, { ...options, stdio: ["ignore", "pipe", "pipe"] });
  const started: Started = { child, output: "", exited: once(child, "close").then(() => child.exitCode) };
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (text: string) => (started.output += text));
  }
  return started;
}

async function ready(started: Started, words: string): Promise<void> {
  await until(`"${words}"`, () => started.output.includes(words) || started.child.exitCode !== null, 90_000);
  if (!started.output.includes(words)) throw new Error(started.output);
}

export class Cluster {
  readonly workers: Worker[] = [];
  readonly dir = mkdtempSync(join(tmpdir(), "rig-cluster-"));
  readonly remote = join(this.dir, "remote.git");
  port = 0;
  #redis?: Started;

  static async start(): Promise<Cluster> {
    const cluster = new Cluster();
    execFileSync("git", ["init", "--quiet", "--bare", cluster.remote]);
    const probe = createServer();
    await once(probe.listen(0, "127.0.0.1"), "listening");
    cluster.port = (probe.address() as AddressInfo).port;
    await once(probe.close(), "close");
    await cluster.startRedis();
    return cluster;
  }

  get url(): string {
    return `redis://:${encodeURIComponent(PASSWORD)}@127.0.0.1:${this.port}`;
  }

  /** What a root needs. */
  get env(): Record<string, string> {
    return { TEAM_REDIS_URL: this.url, TEAM_GIT_REMOTE: this.remote };
  }

  /** It keeps nothing on disk, so a restart loses all that it held. */
  async startRedis(): Promise<void> {
    const args = ["--bind", "127.0.0.1", "--port", `${this.port}`, "--save", "", "--requirepass", PASSWORD];
    await ready((this.#redis = start("redis-server", args, { cwd: this.dir })), "Ready to accept connections");
  }

  async killRedis(): Promise<void> {
    this.#redis?.child.kill("SIGKILL");
    await this.#redis?.exited;
  }

  /** The lines of a command's reply. */
  redis(...command: string[]): string[] {
    const env = { ...process.env, REDISCLI_AUTH: PASSWORD };
    const reply = execFileSync("redis-cli", ["-p", `${this.port}`, ...command], { env, encoding: "utf8" });
    return reply.split(/\r?\n/).filter(Boolean);
  }

  /** The keys and refs that belong to runs, rather than to the queue itself. */
  litter(): string[] {
    const refs = execFileSync("git", ["for-each-ref", "refs/pi-agent"], { cwd: this.remote, encoding: "utf8" });
    return [...this.redis("keys", "*-*-*-*-*"), ...refs.split("\n").filter(Boolean)];
  }

  async addWorker(model: Model, { concurrency = 2, env, command, ...options }: WorkerOptions = {}): Promise<Worker> {
    const home = makeHome(model, { packages: [], ...options });
    const args = ["worker", "--concurrency", `${concurrency}`];
    const place = { cwd: home.cwd, env: { ...home.env, TEAM_REDIS_URL: this.url, ...env } };
    const worker = Object.assign(start(command ?? join(PACKAGE, "remote", "cli.js"), args, place), { home });
    this.workers.push(worker);
    await ready(worker, "is ready");
    return worker;
  }

  async close(): Promise<void> {
    for (const { child } of this.workers) child.kill("SIGKILL");
    await Promise.all([this.killRedis(), ...this.workers.map(({ exited }) => exited)]);
    for (const { home } of this.workers) cleanUp(home);
    rmSync(this.dir, { recursive: true, force: true });
  }
}
