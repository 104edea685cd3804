import { existsSync, readFileSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { calls, create, scene, until, wait } from "../../rig/scene.ts";
import { openScreen } from "../../rig/screen.ts";
import { HANG } from "../recovery/kit.ts";
import { historyOf, notices, oldSession, run } from "./kit.ts";

test("the paused agent of a session that pi never saved stays in the history, and resumes from it", async () => {
  const s = await scene({ a: [HANG] }, { start: false });
  s.launch()
    .prompt("/agents run scout TASK-a")
    .catch(() => {});
  await s.asked("a");
  await s.pi.stop("SIGKILL");
  run(s, ["clean"]);
  const [{ name, status, session, open }] = historyOf(s).agents;
  expect([status, existsSync(session), open]).toEqual(["paused", false, `pi --session ${session}`]);

  const printed = s.launch({ args: ["-p", "/agents history"] });
  expect([await printed.finished, printed.stdout]).toEqual([0, run(s, ["history"]).stdout]);

  await s.launch().prompt("/agents history nobody");
  await s.pi.prompt(`/agents history ${name}`);
  await until("the switch", () => notices(s).length === 2);
  expect(notices(s)).toEqual([expect.stringContaining('"nobody"'), expect.stringContaining("/agents resume")]);
  await s.pi.prompt("/agents resume");
  await until("the agent to end", () => historyOf(s).agents[0].status === "done");
});

test("in the terminal, a new session tells of unapplied work, and the history leads to applying it", async () => {
  const s = await scene(
    {
      root: [calls(create("forgotten", { worktree: true }), wait())],
      forgotten: [calls(["write", { path: "new.txt", content: "hi" }])],
    },
    { git: true },
  );
  await s.told("RESULT-forgotten.");
  await s.pi.stop();
  const screen = await openScreen(s.home, { columns: 80, rows: 24 });
  await screen.shows(/unapplied work by 1 agent: forgotten/);
  await screen.submit("/agents history");
  await screen.shows(/› +1\. +forgotten +done +not applied[^]*Cost by day/);
  await screen.press("Enter");
  await screen.shows(/This is the session of forgotten/);
  await screen.submit("/agents");
  await screen.shows(/NOT APPLIED/);
  await screen.press("d");
  await screen.shows(/a apply/);
  await screen.press("a", "Enter");
  await until("the work", () => existsSync(s.path("new.txt")));
  expect(readFileSync(s.path("new.txt"), "utf8")).toBe("hi");
});

test("a start that only runs a quick command removes a deleted session's folder too", async () => {
  const s = await scene({}, { start: false });
  const { file, folder } = oldSession(s, "deleted");
  run(s, ["clean"]);
  rmSync(file);
  await s.launch({ args: ["--mode", "json", "/agents stop"] }).finished;
  expect(existsSync(folder)).toBe(false);
});
