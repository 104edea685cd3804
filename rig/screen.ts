// pi's real terminal UI, in a private tmux server.
import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { onTestFinished, TestRunner } from "vitest";
import type { Home } from "./home.ts";
import { PI_CLI } from "./pi.ts";
import { until } from "./script.ts";

export interface ScreenOptions {
  columns?: number;
  rows?: number;
  args?: string[];
  env?: Record<string, string>;
}

export interface Screen {
  text: () => string;
  shows: (pattern: RegExp, ms?: number) => Promise<void>;
  /** From now on, keeps all that pi writes to the terminal. Returns the function that reads it. */
  record: () => () => string;
  resize: (columns: number, rows: number) => void;
  /** Keys by their tmux names: "Enter", "Down", "C-c", "M-a". */
  press: (...keys: string[]) => Promise<void>;
  /** Types a line and presses Enter. */
  submit: (line: string) => Promise<void>;
  /** Ends the tmux server, so that another screen can open on the same home. */
  close: () => Promise<void>;
}

/** Opens pi's terminal UI for the current test, or skips that test where tmux is missing. */
export async function openScreen(home: Home, options: ScreenOptions = {}): Promise<Screen> {
  const { columns = 120, rows = 40, args = [], env } = options;
  if (spawnSync("tmux", ["-V"]).error) TestRunner.getCurrentTest()?.context.skip("tmux is not installed");
  const server = ["-u", "-S", join(home.root, "tmux")];
  const tmux = (...words: string[]): string =>
    execFileSync("tmux", [...server, ...words], { cwd: home.cwd, env: { ...home.env, ...env }, encoding: "utf8" });
  const session = ["new-session", "-d", "-x", `${columns}`, "-y", `${rows}`, process.execPath, PI_CLI, ...args];
  tmux("start-server", ";", "set", "-g", "remain-on-exit", "on", ";", ...session);
  onTestFinished(() => void spawnSync("tmux", [...server, "kill-server"]));

  const screen: Screen = {
    text: () => tmux("capture-pane", "-p"),
    async shows(pattern, ms) {
      await until(String(pattern), () => pattern.test(screen.text()), ms).catch((cause: unknown) => {
        throw new Error(`${String(pattern)} is not on the screen:\n${screen.text()}`, { cause });
      });
    },
    record() {
      const file = join(home.root, "output");
      writeFileSync(file, "");
      tmux("pipe-pane", `cat >> '${file}'`);
      return () => readFileSync(file, "utf8");
    },
    resize: (width, height) => void tmux("resize-window", "-x", `${width}`, "-y", `${height}`),
    async press(...keys) {
      for (const key of keys) {
        tmux("send-keys", key);
        await sleep(200);
      }
    },
    async submit(line) {
      tmux("send-keys", "-l", "--", line);
      await sleep(300);
      await screen.press("Enter");
    },
    async close() {
      tmux("kill-server");
      await sleep(200);
    },
  };
  // The footer names the model a moment before the editor takes keys.
  await screen.shows(/\bmain\b/);
  await sleep(1000);
  return screen;
}
