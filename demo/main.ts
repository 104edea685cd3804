// Real pi with this extension on a scripted model, in a scratch project that is deleted afterwards.
// Arguments go to pi.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cleanUp, commitProject, makeHome } from "../rig/home.ts";
import { startModel } from "../rig/model.ts";
import { PI_CLI } from "../rig/pi.ts";
import { nextReply, speaker } from "./model.ts";
import { FILES } from "./project.ts";
import { NOTICE, PROMPT } from "./parts.ts";

const watched = process.stdin.isTTY && process.stdout.isTTY;

const model = await startModel((request) => {
  const reply = nextReply(request);
  const usage = { input: Math.ceil(request.bytes / 4), output: Math.ceil(JSON.stringify(reply).length / 4) };
  if (watched) return { ...reply, usage, delay: 1150, chunks: Math.ceil(reply.text.length / 4), gap: 45 };
  const who = speaker(request);
  // pi prints the main conversation's last answer itself.
  if (who !== "main" || reply.calls) console.log(`${who.padStart(9)}: ${reply.text.split("\n").at(-1)}`);
  return { ...reply, usage };
});
const home = makeHome(model, {
  provider: "demo",
  models: ["scripted-model"],
  files: FILES,
  settings: { quietStartup: true },
});

try {
  commitProject(home);
  if (!watched) console.log(NOTICE);
  const terminal = Object.entries(process.env).filter(([name]) => /^(TERM|COLORTERM|TMUX|NO_COLOR)/.test(name));
  const pi = spawn(process.execPath, [PI_CLI, ...(watched ? [] : ["-p"]), ...process.argv.slice(2), PROMPT], {
    cwd: home.cwd,
    env: { ...home.env, ...Object.fromEntries(terminal) },
    stdio: [watched ? "inherit" : "ignore", "inherit", "inherit"],
  });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"] as const) process.on(signal, () => pi.kill());
  await once(pi, "exit");

  const fixed = spawnSync(process.execPath, ["--test"], { cwd: home.cwd, env: home.env }).status === 0;
  console.log(
    `Checked outside pi: the project's tests ${fixed ? "pass" : "still fail"}. Its folder and session are not kept.`,
  );
  // A person may well quit before the agents are done.
  process.exitCode = pi.exitCode === 0 && (fixed || watched) ? 0 : 1;
} finally {
  cleanUp(home);
  model.close();
}
