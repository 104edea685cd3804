// One black-box scenario for a test: this package, installed in real pi, on a scripted model.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished } from "vitest";
import {
  type Home,
  type HomeOptions,
  type Process,
  cleanUp,
  commitProject,
  gitIn,
  makeHome,
  processesOf,
} from "./home.ts";
import { type Model, type ModelRequest, startModel } from "./model.ts";
import { type LaunchOptions, type Pi, startPi } from "./pi.ts";
import { type Scripts, follow, until } from "./script.ts";

export { sleep };
export * from "./script.ts";

export interface SceneOptions extends HomeOptions, LaunchOptions {
  /** Make the project a git repository, with its files committed. */
  git?: boolean;
  /** Whether to launch pi and prompt it. True by default. */
  start?: boolean;
  /** "ROOT go" by default. */
  prompt?: string;
}

export interface Scene<Request = ModelRequest> {
  model: Model<Request>;
  home: Home;
  /** The pi that was launched last. */
  readonly pi: Pi;
  launch: (options?: LaunchOptions) => Pi;
  of: (who: string) => Request[];
  children: () => Request[];
  /** All that the main conversation has been told so far. */
  heard: () => string;
  told: (text: string, ms?: number) => Promise<unknown>;
  /** Resolves to that request of a speaker, counted from 1. */
  asked: (who: string, times?: number, ms?: number) => Promise<Request>;
  /** Resolves once no request has arrived for `ms`. */
  quiet: (ms?: number) => Promise<void>;
  running: (command: string) => Process[];
  /** pi's own total for the session, in dollars. */
  cost: () => Promise<number>;
  path: (name: string) => string;
  git: (...args: string[]) => string;
}

/**
 * The main conversation opens with "ROOT" on rig/main; agent `a` is the one prompted "TASK-a".
 * So a fork needs another model, and a compacted conversation is "other" unless its summary keeps the mark.
 */
function speaker(request: ModelRequest): string {
  if (!request.task.includes("ROOT")) return /TASK-(\w+)/.exec(request.task)?.[1] ?? "other";
  if (request.model === "main") return "root";
  const said = JSON.stringify(request.body.messages.filter(({ role }) => role === "user"));
  return [...said.matchAll(/TASK-(\w+)/g)].at(-1)?.[1] ?? "other";
}

export async function scene(scripts: Scripts, options: SceneOptions = {}): Promise<Scene> {
  return openScene(await startModel(follow(scripts, speaker)), options);
}

/** The model, and everything that this starts, is ended and deleted when the current test finishes. */
export async function openScene<Request extends ModelRequest>(
  model: Model<Request>,
  options: SceneOptions,
): Promise<Scene<Request>> {
  const of = (who: string): Request[] => model.requests.filter((request) => request.who === who);
  const home = makeHome(model, options);
  const launched: Pi[] = [];
  onTestFinished(async () => {
    await Promise.all(launched.map((pi) => pi.stop("SIGKILL")));
    cleanUp(home);
    model.close();
  });

  const s: Scene<Request> = {
    model,
    home,
    get pi() {
      const pi = launched.at(-1);
      if (!pi) throw new Error("pi has not been launched");
      return pi;
    },
    launch(overrides) {
      launched.push(startPi(home, { ...options, ...overrides }));
      return s.pi;
    },
    of,
    children: () => model.requests.filter(({ who }) => who !== "root"),
    heard: () => of("root").at(-1)?.heard ?? "",
    told: (text, ms) => until(`the parent to hear ${text}`, () => s.heard().includes(text), ms),
    asked: (who, times = 1, ms) => until(`request ${times} of ${who}`, () => of(who)[times - 1], ms),
    async quiet(ms = 600) {
      for (let seen = -1; seen !== model.requests.length; await sleep(ms)) seen = model.requests.length;
    },
    running: (command) => processesOf(home).filter((each) => each.command.includes(command)),
    cost: async () => (await s.pi.send<{ cost: number }>({ type: "get_session_stats" })).data.cost,
    path: (name) => join(home.cwd, name),
    git: (...args) => gitIn(home, args),
  };
  if (options.git) commitProject(home);
  if (options.start ?? true) await s.launch().prompt(options.prompt ?? "ROOT go");
  return s;
}
