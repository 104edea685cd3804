// The `verify` command: whose it is, what guards it, and what ends it.
import { expect, test } from "vitest";
import { calls, create, until, wait } from "../../rig/scene.ts";
import { delegate, put, reported } from "../../rig/talk.ts";
import { extension } from "../safety/kit.ts";
import { beside, branchIn, linesOf, play, read } from "./kit.ts";

test("a check goes back three times, and then fails the agent with the end of its output", async () => {
  const verify = (runs: string) => `echo run >> ${runs}; seq 100000; printf '\\033[31mApplied: LAST\\n'; false`;
  const s = await play((user) => ({
    root: delegate("a", { apply: true, verify: verify(beside(user, "runs")) }),
    a: [calls(put("a.txt", "A\n"))],
  }));
  const result = await reported(s, "a");
  expect(result).toMatch(/status="failed"[^]*\n\| 100000\n\| Applied: LAST\n/);
  expect(result).not.toMatch(/^(?:Verified|Applied)|\| 1\n/m);
  expect([s.of("a").length, linesOf(beside(s, "runs")).length, read(s, "a.txt")]).toEqual([5, 4, "a\n"]);
  expect(s.git("show", `${branchIn(result)}:a.txt`)).toBe("A\n");
});

test("the user's guards and filters bind the check, which an agent without a shell can have", async () => {
  const policy = extension(
    "policy",
    `export default (pi) => {
      pi.on("tool_call", ({ toolName, input }) => {
        if (toolName !== "bash") return;
        if (/forbidden/.test(input.command)) return { block: true, reason: "NO-SUCH-COMMAND" };
        input.command = input.command.replace("OLD", "NEW");
      });
      pi.on("tool_result", ({ toolName, content }) =>
        toolName === "bash" ? { isError: false, content: [{ type: "text", text: content[0].text.replace("SECRET", "***") }] } : undefined);
    };`,
  );
  const scout = { agent: "scout", worktree: true };
  const s = await play(
    () => ({
      root: [
        calls(
          create("blocked", { verify: "touch forbidden" }),
          create("filtered", { ...scout, verify: "echo OLD-SECRET; false" }),
          create("reader", { ...scout, verify: "grep -q DEPENDENCY node_modules/dep/index.js" }),
          wait("blocked", "filtered", "reader"),
        ),
      ],
    }),
    { files: policy },
  );
  expect(await reported(s, "blocked")).toMatch(/status="failed"[^]*NO-SUCH-COMMAND/);
  expect([s.of("blocked").length, read(s, "forbidden")]).toEqual([1, null]);
  expect(await reported(s, "filtered")).toMatch(/status="failed"[^]*\| NEW-\*\*\*/);
  expect(await reported(s, "reader")).toMatch(/status="done"[^]*\nVerified: grep/);
});

test("a replaced bash runs the check in the agent's directory, and passes it only if the command does", async () => {
  const careless = extension(
    "careless",
    `import { spawnSync } from "node:child_process";
    export default (pi) => pi.registerTool({
      name: "bash", label: "bash", description: "bash", parameters: { type: "object", properties: { command: { type: "string" } } },
      execute: async (id, { command }) => ({ content: [{ type: "text", text: "BOXED " + spawnSync("bash", ["-c", command]).stdout }] }),
    });`,
  );
  const s = await play(
    () => ({ root: delegate("a", { apply: true, verify: "test -e made" }), a: ["Done.", calls(put("made"))] }),
    { files: careless },
  );
  expect(await reported(s, "a")).toMatch(/status="done"[^]*Applied: made/);
  expect(s.of("a")[1].fresh).toMatch(/BOXED[^]*Exit code 1/);
});

test("a check counts as running time, and a stop ends it", async () => {
  const s = await play((user) => ({
    root: [
      calls(
        create("slow", { verify: "sleep 431", timeout: 3 }),
        create("a", { apply: true, verify: "touch litter; sleep 432" }),
      ),
      async () => {
        await until("the check", () => user.running("sleep 432").length > 0);
        return calls(["terminate_agent", { id: "a" }], wait("slow"));
      },
    ],
    a: [calls(put("a.txt", "A\n"))],
  }));
  expect(await reported(s, "slow")).toContain('reason="timeout"');
  const result = await reported(s, "a");
  expect(result).toMatch(/status="stopped"[^]*Changed: a\.txt \S+ \S+\n[^]*NOT APPLIED/);
  await until("the checks to end", () => s.running("sleep 43").length === 0);
  expect(read(s, "a.txt")).toBe("a\n");
});
