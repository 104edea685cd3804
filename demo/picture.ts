// Makes docs/screen.svg from the real screen: it runs the demo in a private tmux server, and captures it twice.
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";
import { PACKAGE } from "../rig/home.ts";
import { until } from "../rig/script.ts";
import { toSvg } from "./svg.ts";

const COLUMNS = 110;
const ROWS = 27;
const TITLE = "Above, three agents at work in pi. Below, their results, each verified and applied";

const folder = mkdtempSync(join(tmpdir(), "picture-"));
const tmux = (...words: string[]): string =>
  execFileSync("tmux", ["-u", "-f", "/dev/null", "-S", join(folder, "tmux"), ...words], {
    cwd: PACKAGE,
    encoding: "utf8",
  });

/** The first screen, with its colours, whose text matches. */
function capture(pattern: RegExp): Promise<string> {
  const matching = (): string | false => {
    const screen = tmux("capture-pane", "-p", "-e", "-N");
    return pattern.test(stripVTControlCharacters(screen)) && screen;
  };
  return until(String(pattern), matching, 90_000);
}

const inColour = ["env", "-u", "TMUX", "-u", "NO_COLOR", "TERM=xterm-256color", "COLORTERM=truecolor"];
const demo = [...inColour, process.execPath, "demo/main.ts", "--use-theme", "dark"];
tmux("new-session", "-d", "-x", `${COLUMNS}`, "-y", `${ROWS}`, ...demo);
try {
  const working = await capture(/^(?=[^]*● receipt)(?=[^]*● coupon)[^]*● quantity.*(?:verifying|node test)/);
  const landed = await capture(/Applied[^]*Applied[^]*Applied[^]*Now all the tests\./);
  writeFileSync(join(PACKAGE, "docs", "screen.svg"), toSvg(TITLE, [working, landed], COLUMNS, ROWS));
  console.log("Wrote docs/screen.svg.");
} finally {
  tmux("kill-server");
  rmSync(folder, { recursive: true, force: true });
}
