// A person lands the work of agents that did not end well.
import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { bash, calls, create, scene, wait } from "../../rig/scene.ts";
import { openScreen } from "../../rig/screen.ts";
import { put } from "../../rig/talk.ts";
import { read } from "./kit.ts";

test("the work of a failed or a stopped agent lands only once its check passes, and with no model request", async () => {
  const options = { apply: true, verify: "test -e fixture" };
  const s = await scene(
    {
      root: [
        calls(create("failer", options), create("slow", options), wait("failer")),
        () => s.asked("slow", 2).then(() => calls(["terminate_agent", { ids: ["slow"] }])),
        "ALL-DONE",
      ],
      failer: [calls(put("one.txt", "ONE\n"))],
      slow: [calls(put("two.txt", "TWO\n")), calls(bash("sleep 300"))],
    },
    { start: false, git: true },
  );
  const screen = await openScreen(s.home, { args: ["ROOT go"] });
  await screen.shows(/ALL-DONE/);
  const requests = s.model.requests.length;
  await screen.press("M-a", "Home");
  await screen.shows(/› . failer +failed[^]*a apply/);
  await screen.press("a", "Enter");
  await screen.shows(/failer did not land: The check failed/);
  expect(read(s, "one.txt")).toBe(null);

  writeFileSync(s.path("fixture"), "");
  await screen.press("a", "Enter");
  await screen.shows(/Applied failer: one\.txt/);
  await screen.press("Down");
  await screen.shows(/› . slow +stopped[^]*a apply/);
  await screen.press("a", "Enter");
  await screen.shows(/Applied slow: two\.txt/);
  expect([s.git("status", "--porcelain"), s.model.requests.length]).toEqual([
    "?? fixture\n?? one.txt\n?? two.txt\n",
    requests,
  ]);
});
