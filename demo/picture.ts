// Makes docs/screen.svg from the real screen: it runs the demo in a private tmux server, and captures it twice.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { PACKAGE } from "../rig/home.ts";
import { until } from "../rig/script.ts";
import { toSvg } from "./svg.ts";

const COLUMNS = 110;
const ROWS = 24;
const TITLE = "pi with agents at work: result cards and the widget above, and the /agents tree with a preview below";

const folder = mkdtempSync(join(tmpdir(), "picture-"));
const tmux = (...words: string[]): string =>
  execFileSync("tmux", ["-u", "-f", "/dev/null", "-S", join(folder, "tmux"), ...words], {
    cwd: PACKAGE,
    encoding: "utf8",
  });
const shows = (pattern: RegExp): boolean => pattern.test(tmux("capture-pane", "-p"));

async function capture(pattern: RegExp): Promise<string> {
  await until(String(pattern), () => shows(pattern), 90_000);
  return tmux("capture-pane", "-p", "-e", "-N");
}

const inColour = ["env", "-u", "TMUX", "-u", "NO_COLOR", "TERM=xterm-256color", "COLORTERM=truecolor"];
const demo = [...inColour, process.execPath, "demo/main.ts", "--use-theme", "dark"];
tmux("new-session", "-d", "-x", `${COLUMNS}`, "-y", `${ROWS}`, ...demo);
try {
  const main = await capture(
    /NOT APPLIED[^]*still at work\.[^]*needs approval[^]*● lead\/fixer +(I'll look at that line before I change it|Arrays start at 0, and so should)/,
  );
  tmux("send-keys", "Down");
  await capture(/● fixer/);
  await until("the fixer to be selected", async () => {
    tmux("send-keys", "Up");
    await sleep(300);
    return shows(/› . ● fixer/);
  });
  const tree = await capture(/\+ ?\d+ +for \(let i = 0[^]*Now the tests again/);
  writeFileSync(join(PACKAGE, "docs", "screen.svg"), toSvg(TITLE, [main, tree], COLUMNS, ROWS));
  console.log("Wrote docs/screen.svg.");
} finally {
  tmux("kill-server");
  rmSync(folder, { recursive: true, force: true });
}
