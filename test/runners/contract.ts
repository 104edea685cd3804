// What every runner must do, through real pi. Each runner's test file calls `runnerContract`.
import { existsSync } from "node:fs";
import { describe, expect, test } from "vitest";
import type { Call } from "../../rig/model.ts";
import {
  type Scene,
  type SceneOptions,
  type Scripts,
  bash,
  calls,
  count,
  create,
  gate,
  peak,
  scene,
  until,
  wait,
} from "../../rig/scene.ts";

export interface RunnerHooks {
  /** Added to every scene. `files` and `env` are merged with the scene's own. */
  options?: () => SceneOptions | Promise<SceneOptions>;
  /** Runs once the home exists and before pi starts. It may add to `s.home.env`. */
  setUp?: (s: Scene) => void | Promise<void>;
}

const GUARD = `export default (pi) => pi.on("tool_call", async ({ input }, ctx) => {
  if (input.command?.includes("FORBIDDEN")) return { block: true, reason: "GUARD-BLOCKED" };
  if (input.command?.includes("ASK") && !(await ctx.ui.confirm("Allow?", input.command)))
    return { block: true, reason: "GUARD-REFUSED" };
});`;

export function runnerContract(runner: string, hooks: RunnerHooks = {}) {
  const spawn = (name: string, options = {}) => create(name, { runner, ...options });
  const message = (id: string, text: string, more = {}): Call => ["message_agent", { id, message: text, ...more }];

  async function play(scripts: Scripts, own: SceneOptions = {}) {
    const extra = (await hooks.options?.()) ?? {};
    const merged = { files: { ...extra.files, ...own.files }, env: { ...extra.env, ...own.env } };
    const s = await scene(scripts, { ...extra, ...own, ...merged, start: false });
    await hooks.setUp?.(s);
    await s.launch().prompt("ROOT go");
    return s;
  }

  describe(`the ${runner} runner`, () => {
    test("works with tools, is steered, is continued in its own context, and is paid for", async () => {
      const steered = gate();
      const s = await play(
        {
          root: [
            calls(spawn("a")),
            async () => (await s.asked("a"), calls(message("a", "STEER"))),
            () => (steered.open(), calls(wait("a"))),
            calls(message("a", "AGAIN")),
            calls(wait("a")),
          ],
          a: [
            steered.hold(calls(["write", { path: "made.txt", content: "MADE\n" }])),
            calls(bash("cat seed.txt made.txt")),
            { text: "FIRST-ANSWER ünï\u2028code", chunks: 5 },
            "SECOND-ANSWER",
          ],
        },
        { files: { "project/seed.txt": "SEED\n" } },
      );
      await s.told("SECOND-ANSWER");
      const [, second, third, fourth] = s.of("a");
      expect(second?.fresh).toContain("STEER");
      expect(third?.results).toEqual(["SEED\nMADE\n"]);
      expect([fourth?.turn, count(fourth?.heard ?? "", "STEER"), count(fourth?.fresh ?? "", "AGAIN")]).toEqual([
        3, 1, 1,
      ]);
      expect(s.heard()).toContain("made.txt");
      expect(["FIRST-ANSWER ünï\u2028code", "SECOND-ANSWER"].map((text) => count(s.heard(), text))).toEqual([1, 1]);
      await expect.poll(async () => (await s.cost()) - s.model.spent(), { timeout: 10_000 }).toBeCloseTo(0);
    });

    test("nests with one slot, and a question is answered by the parent", async () => {
      const s = await play(
        {
          root: [calls(spawn("a"), wait("a"))],
          a: [calls(spawn("b"), wait("b")), calls(message("b", "BLUE"), wait("b"))],
          b: [calls(["ask_parent", { question: "WHICH-COLOUR" }])],
        },
        { env: { TEAM_MAX_RUNNING: "1" } },
      );
      await s.told("RESULT-a.", 90_000);
      expect(s.of("a")[1]?.fresh).toContain("WHICH-COLOUR");
      expect(s.of("b")[1]?.results.join()).toContain("BLUE");
      expect(count(s.of("a").at(-1)?.heard ?? "", "RESULT-b.")).toBe(1);
      expect(s.heard()).not.toContain("RESULT-b.");
      expect(peak(s.children())).toBe(1);
    });

    test("stops at its budget with what it had, and goes on with more", async () => {
      const s = await play({
        root: [calls(spawn("a", { budget: 0.07 }), wait("a")), calls(message("a", "MORE", { budget: 1 }), wait("a"))],
        a: ({ heard }) => (heard.includes("MORE") ? "FUNDED" : { ...calls(bash("true")), text: "SO-FAR" }),
      });
      await s.told("FUNDED");
      expect(s.of("root")[1]?.fresh).toMatch(/budget[^]*SO-FAR/);
      const before = s.of("a").filter(({ heard }) => !heard.includes("MORE"));
      expect(before.reduce((sum, { cost }) => sum + cost, 0)).toBeLessThanOrEqual(0.07 + 0.02);
      expect(before.at(-1)?.heard).toContain("Wrap up");
    });

    test("has the user's guards, whose dialogs reach the user, and no tool that its parent lacks", async () => {
      const s = await play(
        {
          root: [calls(spawn("a"), wait("a"))],
          a: [
            calls(bash("echo FORBIDDEN")),
            calls(bash("echo ASK-yes")),
            calls(bash("echo ASK-no")),
            calls(["write", { path: "never.txt", content: "x" }]),
          ],
        },
        {
          args: ["--mode", "rpc", "--exclude-tools", "write,edit"],
          files: { ".pi/agent/extensions/guard.ts": GUARD },
          onDialog: ({ method, message }) => method === "confirm" && { confirmed: String(message).includes("yes") },
        },
      );
      await s.told("RESULT-a.");
      const results = s.of("a").flatMap(({ results }) => results.map((text) => text.trim()));
      expect(results).toEqual(["GUARD-BLOCKED", "ASK-yes", "GUARD-REFUSED", expect.stringMatching(/not found/)]);
      expect(s.pi.events.filter(({ method }) => method === "confirm")).toHaveLength(2);
      expect(s.of("a")[0]?.tools).toContain("bash");
      expect(s.of("a")[0]?.tools).not.toContain("write");
      expect(existsSync(s.path("never.txt"))).toBe(false);
    });

    test("is stopped in a tool or a stream, with its partial output and no process left", async () => {
      const s = await play({
        root: [
          calls(spawn("a"), spawn("b")),
          async () => {
            await until("both sleeps", () => ["sleep 311", "sleep 312"].every((each) => sleeping(s, each)));
            await s.asked("b");
            return calls(["check_agent", { id: "b" }]);
          },
          ...Array.from({ length: 100 }, () => ({ fresh, heard }: { fresh: string; heard: string }) => {
            if (heard.includes("IN-TOOL")) return "ok";
            if (fresh.includes("IN-STREAM")) return calls(["terminate_agent", { ids: ["a", "b"] }]);
            return { ...calls(["check_agent", { id: "b" }]), delay: 100 };
          }),
        ],
        a: [calls(bash("sleep 311 >/dev/null 2>&1 &")), { ...calls(bash("sleep 312")), text: "IN-TOOL" }],
        b: [{ text: "IN-STREAM", hang: true }],
      });
      await s.told("IN-TOOL");
      expect(s.of("root").at(-1)?.fresh).toContain("IN-STREAM");
      await until("the sleeps to end", () => s.running("sleep 31").length === 0, 10_000);
      await until("the stream to close", () => s.of("b")[0]?.closedAt, 10_000);
      expect([s.of("a").length, s.of("b").length]).toEqual([2, 1]);
    });

    test("reads its preset's memory, and adds to it through the host", async () => {
      const files = { ".pi/agent/agents/keeper.md": "---\ntools: read\nmemory: user\n---\nKeep notes." };
      const root = [calls(spawn("a", { agent: "keeper" }), spawn("b", { agent: "keeper", after: ["a"] }))];
      const s = await play({ root, a: [calls(["remember", { note: "FLAKY" }])] }, { files });
      expect((await s.asked("b")).system).toContain("agent a: FLAKY");
      expect(existsSync(`${s.home.agentDir}/agent-memory/keeper/MEMORY.md`)).toBe(true);
    });

    test("resumes from its transcript after an outage, and fails at once on a bad request", async () => {
      const s = await play(
        {
          root: [calls(spawn("a"), spawn("b"), wait("a", "b"))],
          a: [calls(bash("echo once >> log.txt")), { status: 503 }, calls(bash("cat log.txt"))],
          b: [{ status: 400, text: "BAD-REQUEST" }],
        },
        { settings: { retry: { enabled: false } } },
      );
      await s.told("RESULT-a.");
      expect(s.of("a").at(-1)?.results).toEqual(["once\n"]);
      expect(s.heard()).toContain("BAD-REQUEST");
      expect(s.of("b")).toHaveLength(1);
    });
  });
}

const sleeping = (s: Scene, command: string) => s.running(command).some((each) => each.command === command);
