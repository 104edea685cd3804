import { onTestFinished } from "vitest";
import { Cluster, type WorkerOptions } from "../../rig/cluster.ts";
import { processesOf } from "../../rig/home.ts";
import { type Scene, type SceneOptions, type Scripts, create, scene, until } from "../../rig/scene.ts";

export const remote = (name: string, options = {}) => create(name, { runner: "remote", ...options });

export async function cluster() {
  const started = await Cluster.start();
  onTestFinished(({ task }) => {
    if (task.result?.state === "fail") process.stderr.write(started.workers.map(({ output }) => output).join("\n"));
    return started.close();
  });
  return started;
}

/** Gives a scene a Redis, a git remote and workers. From then on its processes include the workers'. */
export async function equip(s: Scene, workers: WorkerOptions[]) {
  const c = await cluster();
  Object.assign(s.home.env, c.env);
  await Promise.all(workers.map((options) => c.addWorker(s.model, options)));
  const homes = () => [s.home, ...c.workers.map(({ home }) => home)];
  s.running = (command) =>
    homes().flatMap((home) => processesOf(home).filter((each) => each.command.includes(command)));
  return c;
}

export async function stage(scripts: Scripts, options: SceneOptions & { workers?: WorkerOptions[] } = {}) {
  const s = await scene(scripts, { git: true, ...options, start: false });
  const c = await equip(s, options.workers ?? [{}, {}]);
  if (options.start ?? true) await s.launch().prompt("ROOT go");
  const workerOf = (name: string, verb = "starts") =>
    until(`${name} on a worker`, () => c.workers.find(({ output }) => RegExp(`${name} \\(.*\\) ${verb}`).test(output)));
  return { s, c, workerOf };
}

/** The command that a result gives for its branch. */
export const applyCommandIn = (text: string) => /To apply them, run: (.*)/.exec(text)?.[1] ?? "false";
