import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { bash, calls, gate, peak, scene, until } from "../../rig/scene.ts";
import { openScreen } from "../../rig/screen.ts";

const bare = { packages: [] };

test("bare pi runs the scripted tool calls, and is billed what the model charged", async () => {
  const end = gate();
  const root = [calls(bash("cat in.txt | tee out.txt")), end.hold("done")];
  const s = await scene({ root }, { ...bare, files: { "project/in.txt": "hello" }, git: true });
  await s.told("hello");
  expect(await s.cost()).toBeCloseTo(0.02);
  end.open();
  await until("the held reply to be billed", async () => (await s.cost()) > 0.03);
  expect(await s.cost()).toBeCloseTo(s.model.spent());
  expect(readFileSync(s.path("out.txt"), "utf8")).toBe("hello");
  expect(s.git("status", "--short")).toBe("?? out.txt\n");
  expect(peak(s.model.requests)).toBe(1);
  expect(s.pi.noise).toEqual([]);
});

test("print mode prints the reply that follows a provider error", async () => {
  const s = await scene({ root: [{ status: 500 }, { text: "in pieces", chunks: 3 }] }, { ...bare, start: false });
  const pi = s.launch({ args: ["-p", "ROOT go"] });
  expect(await pi.finished).toBe(0);
  expect(pi.stdout).toBe("in pieces\n");
});

test("the terminal UI takes keys and shows the reply", async () => {
  const s = await scene({ root: ["seen on screen"] }, { ...bare, start: false });
  const screen = await openScreen(s.home);
  await screen.submit("ROOT go");
  await screen.shows(/seen on screen/);
  expect(s.heard()).toBe("ROOT go");
});
