// Checks and landings, watched and ordered in pi's real terminal.
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { calls, create, scene, wait } from "../../rig/scene.ts";
import { openScreen } from "../../rig/screen.ts";

const write = (path, content) => ["write", { path, content }];
/** A check that prints, and then waits until the test lets it go on. */
const HELD = 'echo CHECK-$((40+1)); until [ -e "$HOME/go" ]; do sleep 0.1; done';

test("a check shows live, its failure is worded for a person, and the card says what was verified and applied", async () => {
  const s = await scene(
    {
      root: [calls(create("a", { apply: true, verify: `${HELD}; ! grep BAD a.js` }))],
      a: [calls(write("a.js", "BAD\n")), "FIRST-TRY", calls(write("a.js", "good\n")), "CORRECTED"],
    },
    { start: false, git: true },
  );
  const screen = await openScreen(s.home, { columns: 80, rows: 50, args: ["ROOT go"] });
  await screen.shows(/1 verifying[^]*● a +verifying: \$ echo CHECK/);
  await screen.press("Down");
  await screen.shows(/› ● a +verifying/);
  await screen.press("Enter");
  await screen.shows(/● Verifying[^]*\n CHECK-41/);
  await screen.submit("!touch lost");
  await screen.shows(/being checked or landed/);
  writeFileSync(join(s.home.root, "go"), "");
  await screen.shows(/✓ Check passed/);
  await screen.shows(/✓ done/);
  await screen.press("PageUp");
  await screen.shows(/✗ Check failed[^]*BAD[^]*sent back/);
  expect(screen.text()).not.toMatch(/not accepted yet|final answer/);
  await screen.press("Escape");
  await screen.shows(/› ✓ a +done +applied[^]*u undo/);
  await screen.press("Escape");
  await screen.shows(/✓ a done.*\n +CORRECTED\n +Verified: echo CHECK[^]*\n +Applied: a\.js\n/);
  await screen.press("M-a", "u", "Enter");
  await screen.shows(/NOT APPLIED[^]*Undone/);
  expect(existsSync(s.path("a.js"))).toBe(false);
  await screen.press("Escape");
  await screen.shows(/Verified: [^]*1 file \+1 −0 in a worktree, NOT APPLIED/);
});

test("all that wait land through their checks, a conflict goes back to its agent, and a failure stays out", async () => {
  const worktree = true;
  const s = await scene(
    {
      root: [
        calls(create("one", { worktree })),
        calls(wait("one")),
        calls(create("two", { worktree })),
        calls(wait("two")),
        calls(
          create("checked", { worktree, verify: `! grep -q ONE cart.js || { ${HELD}; }` }),
          create("breaks", { worktree, verify: "! grep ONE cart.js" }),
          create("broken", { worktree }),
        ),
        calls(wait("checked", "breaks", "broken")),
        "ALL-DONE",
      ],
      one: [calls(write("cart.js", "ONE\n"))],
      two: [calls(write("cart.js", "TWO\n")), "DONE", calls(write("cart.js", "ONE\nTWO\n")), "RESOLVED"],
      checked: [calls(write("checked.js", "x\n"))],
      breaks: [calls(write("breaks.js", "x\n"))],
      broken: [calls(write("half.js", "x\n")), { status: 400, text: "no" }],
    },
    { start: false, git: true, files: { "project/cart.js": "0\n" } },
  );
  const screen = await openScreen(s.home, { args: ["ROOT go"] });
  await screen.shows(/ALL-DONE/);
  const requests = s.model.requests.length;
  await screen.press("Down");
  await screen.shows(/A apply all/);
  await screen.press("A");
  await screen.shows(/Land 4 worktrees, one after another: one, two, /);
  await screen.press("Enter", "/", "c", "h", "e", "Enter", "d");
  await screen.shows(/Changes by checked +● verifying[^]*\n CHECK-41/);
  writeFileSync(join(s.home.root, "go"), "");
  await screen.shows(
    /Applied one, checked\.\n two conflicts with your files in cart\.js.*\n breaks did not land: The check failed/,
  );
  const present = () => ["checked.js", "breaks.js", "half.js"].filter((name) => existsSync(s.path(name)));
  expect([present(), s.model.requests.length]).toEqual([["checked.js"], requests]);

  await screen.press("Escape", "Escape", "Home", "Down");
  await screen.shows(/› ✓ two +done +CONFLICTS[^]*s send back/);
  await screen.press("s", "Enter");
  expect((await s.asked("two", 3)).fresh).toMatch(/conflict with yours in: cart\.js/);
  await s.told("RESOLVED");
  expect(s.heard()).toContain("The user applied the worktree of one");
  await screen.shows(/› ✓ two +done +NOT APPLIED/);
  await screen.press("a", "Enter");
  await screen.shows(/Applied two: cart\.js/);
  expect(readFileSync(s.path("cart.js"), "utf8")).toBe("ONE\nTWO\n");
});
