// What a frame of each view costs, and how soon a key shows in real pi while agents stream. The latter needs tmux.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { NO_USAGE } from "../domain.ts";
import { cleanUp, makeHome } from "../rig/home.ts";
import { startModel } from "../rig/model.ts";
import { PI_CLI } from "../rig/pi.ts";
import { calls, create, range, until } from "../rig/script.ts";
import { stage, toolTurn } from "../rig/stage.ts";
import { DrivePage } from "../supervise/drive-page.ts";
import { TreePage } from "../supervise/tree-page.ts";
import { renderWidget } from "../supervise/widget.ts";
import { type Options, median, printTable } from "./kit.ts";

const [COLUMNS, ROWS] = [120, 40];
const AGENTS = 1000;
const MESSAGES = 5000;
const STREAMING = 32;
const FRAMES_A_ROUND = 100;
const KEYS_A_ROUND = 10;
/** Nothing else on the screen has this letter. */
const KEY = "Z";

const p95 = (values: number[]): number => values.toSorted((a, b) => a - b)[Math.floor(values.length * 0.95)] ?? NaN;
const figures = (...values: number[]): string[] => values.map((value) => value.toFixed(2));

async function frames(rounds: number): Promise<void> {
  await using s = stage();
  const { board, screen } = s;
  const talker = await s.spawn({ name: "talker" });
  let parent = talker;
  for (const n of range(AGENTS - 1)) {
    const agent = await s.spawn({ name: `agent ${n}` }, n % 10 === 0 ? undefined : parent);
    if (n % 10 === 0) parent = agent;
    s.send(agent, { type: "progress", progress: { activity: `$ npm test · ${n} passed` } });
    s.send(agent, { type: "usage", usage: { ...NO_USAGE, input: 1000 * n, cost: n / 1000 } });
  }
  const output = range(30).join("\n");
  const turn = (n: number): ReturnType<typeof toolTurn> =>
    toolTurn(`${n}`, `Step **${n}**: running the \`tests\` again.`, "bash", { command: "npm test" }, output);
  s.say(talker, range(MESSAGES / 2).flatMap(turn));

  const measure = (name: string, key?: string, draw = (): unknown => screen.render(COLUMNS)): string[] => {
    const [first = NaN, ...rest] = range(1 + rounds * FRAMES_A_ROUND).map((frame) => {
      const start = performance.now();
      if (key && frame > 0) screen.handleInput(key);
      draw();
      return performance.now() - start;
    });
    return [name, ...figures(first, median(rest), p95(rest))];
  };
  const rows = [measure("Widget", undefined, () => renderWidget(board, COLUMNS, ROWS))];
  screen.push(new DrivePage(screen, talker));
  rows.push(measure("Drive view, typing", "x"), measure("Drive view, paging up", "\u001B[5~"));
  screen.push(new TreePage(screen, false));
  rows.push(measure("/agents, previewing the transcript"), measure("/agents, moving down", "\u001B[B"));
  screen.push(new TreePage(screen, true));
  rows.push(measure("/agent-stat, moving up", "\u001B[A"));
  const title = `A frame at ${COLUMNS}x${ROWS}, with ${AGENTS} running agents and a transcript of ${MESSAGES} messages`;
  printTable(title, ["View", "First, ms", "Median, ms", "95th percentile, ms"], rows);
}

async function echoes(rounds: number): Promise<void> {
  const words = "Some words of a long reply, in sentences.\n\n".repeat(1500);
  const model = await startModel(({ task, turn }) => {
    if (!task.includes("ROOT")) return { text: words, chunks: 6000, gap: 20 };
    return turn === 0 ? calls(...range(STREAMING).map((n) => create(`a${n}`))) : "ok";
  });
  const home = makeHome(model, { settings: { quietStartup: true, agentTree: { maxRunning: STREAMING } } });
  // In control mode tmux takes commands on stdin, and prints what the program writes as it comes.
  const session = ["new-session", "-x", `${COLUMNS}`, "-y", `${ROWS}`, process.execPath, PI_CLI, "ROOT go"];
  const tmux = spawn("tmux", ["-u", "-S", join(home.root, "tmux"), "-C", ...session], { cwd: home.cwd, env: home.env });
  const press = (key: string): boolean => tmux.stdin.write(`send-keys ${key}\n`);
  let onEcho: (() => void) | undefined;
  tmux.stdout.on("data", (chunk: Buffer) => chunk.includes(KEY) && onEcho?.());

  const measure = async (name: string): Promise<string[]> => {
    const times = [];
    for (const _ of range(rounds * KEYS_A_ROUND)) {
      await sleep(100);
      const start = performance.now();
      press(KEY);
      await new Promise<void>((resolve) => (onEcho = resolve));
      times.push(performance.now() - start);
      press("BSpace");
    }
    return [name, ...figures(median(times), p95(times))];
  };
  try {
    await once(tmux, "spawn");
    await until("all agents to stream", () => model.requests.length >= STREAMING + 2);
    await sleep(1000);
    const rows = [await measure("Main editor")];
    for (const key of ["Down", "Enter"]) await sleep(500, press(key));
    rows.push(await measure("Drive view"));
    printTable(
      `From a key to its echo, while ${STREAMING} agents stream 50 chunks a second each`,
      ["Typing in", "Median, ms", "95th percentile, ms"],
      rows,
    );
  } finally {
    cleanUp(home);
    model.close();
  }
}

export default async function views({ rounds }: Options): Promise<void> {
  await frames(rounds);
  await echoes(rounds);
}
