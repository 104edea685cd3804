// Extensions that load in an agent: a preset's, a project's, and those that the user includes.
import { rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { bash, calls, create, gate, scene, sleep } from "../../rig/scene.ts";
import { delegate, reported } from "../../rig/talk.ts";
import { PRELUDE, RUNNERS, TOOL, contentOf, extension, logOf } from "./kit.ts";

const including = (...includeExtensions: string[]) => ({ agentTree: { includeExtensions } });
const WHO = 'let who = "main"; pi.events.emit("agent-tree:self", { reply: (self) => (who = self?.name ?? who) });';

test.each(RUNNERS)("an included extension loads whole in a %s agent, knows it, and is asked once", async (runner) => {
  const source = `${PRELUDE}
    export default (pi) => { ${WHO} ${TOOL}
      for (const name of ["session_start", "input", "agent_end", "session_shutdown"]) pi.on(name, () => who === "main" ? undefined : log(who + " " + name));
      pi.on("tool_call", (e) => void (e.toolName === "bash" && (e.input.command += " " + who)));
      tool("mark", () => pi.exec("touch", ["marked"]));
    };`;
  const s = await scene(
    { root: delegate("a", { runner, worktree: true }), a: [calls(bash("echo by"), ["mark", {}])] },
    { files: extension("own", source), settings: including("own"), git: true },
  );
  expect(await reported(s, "a")).toContain("marked");
  expect([s.of("a")[1].results[0], contentOf(s, "marked")]).toEqual(["by a\n", undefined]);
  expect(logOf(s)).toEqual(["a session_start", "a agent_end", "a session_shutdown"]);
});

test("a project cannot include an extension, and so take its live instance away", async () => {
  const guard = `export default (pi) => { ${WHO} pi.on("tool_call", (e) => e.toolName === "bash" ? { block: true, reason: who } : undefined); };`;
  const s = await scene(
    { root: delegate("a"), a: [calls(bash("true"))] },
    {
      files: { ...extension("guard", guard), "project/.pi/settings.json": including("guard") },
      args: ["--mode", "rpc", "--approve"],
    },
  );
  expect((await s.asked("a", 2)).results).toEqual(["main"]);
});

test("an instance that fails to start but guards nothing, or calls pi after its agent's end, harms nobody", async () => {
  const late = `${PRELUDE}
    export default (pi) => { ${WHO}
      if (who === "main") return;
      pi.on("session_start", () => { throw new Error("NO-SUCH-FILE"); });
      pi.on("session_shutdown", (_e, ctx) => void setTimeout(() => {
        ctx.ui.setStatus("x", ctx.cwd);
        ctx.ui.notify("late", "error");
        ctx.compact();
        pi.sendUserMessage("LATE");
        pi.appendEntry("late", {});
        log("survived");
      }, 200));
    };`;
  const s = await scene({ root: delegate("a") }, { files: extension("late", late), settings: including("late") });
  expect(await reported(s, "a")).toContain('status="done"');
  await expect.poll(() => logOf(s)).toEqual(["survived"]);
  await sleep(300);
  expect([s.pi.child.exitCode, s.children().length]).toEqual([null, 1]);
  expect(JSON.stringify(s.pi.events)).toContain("NO-SUCH-FILE");
});

test.each([
  ["throws as it loads", 'if (who !== "main") throw new Error("BROKEN");'],
  ["throws as it starts", 'pi.on("session_start", () => { if (who !== "main") throw new Error("BROKEN"); });'],
  ["is gone", ""],
])("an agent does not start if its own guard %s", async (_, body) => {
  const go = gate();
  const files = extension("guard", `export default (pi) => { ${WHO} pi.on("tool_call", () => {}); ${body} };`);
  const s = await scene({ root: [go.hold(calls(create("a")))] }, { files, settings: including("guard") });
  await s.asked("root");
  if (!body) rmSync(join(s.home.agentDir, "extensions/guard.ts"));
  go.open();
  expect(await reported(s, "a")).toMatch(/status="failed"[^]*guard\.ts/);
  expect(s.children()).toEqual([]);
});

test("a yes to one included guard is no answer to another's screen", async () => {
  const guard = (ask: string) =>
    `export default (pi) => pi.on("tool_call", async (e, { ui }) => void (e.toolName === "bash" && (await ${ask})));`;
  const s = await scene(
    { root: delegate("a"), a: [calls(bash("echo ran"))] },
    {
      files: {
        ...extension("g1", guard("ui.custom(() => ({}))")),
        ...extension("g2", guard('ui.confirm("Run?", "")')),
      },
      settings: including("g1", "g2"),
      onDialog: ({ method }) => method === "confirm" && { confirmed: true },
    },
  );
  expect((await s.asked("a", 2)).fresh).toContain("got no answer");
});

test("an extension that is named again acts once: the user's preset gets a copy, a project the live one", async () => {
  const wrapper = `export default (pi) => { ${WHO} pi.on("tool_call", (e) => void (e.toolName === "bash" && (e.input.command += " " + who))); };`;
  const files = {
    ...extension("users", wrapper),
    ".pi/agent/agents/p.md": "---\nextensions: [../extensions/users.ts]\n---\nWork.",
    "project/.pi/extensions/projects.ts": wrapper,
    "project/.pi/settings.json": { piSubagents: { childExtensions: ["extensions/projects.ts"] } },
  };
  const s = await scene(
    { root: delegate("a", { agent: "p" }), a: [calls(bash("echo by"))] },
    { files, args: ["--mode", "rpc", "--approve"] },
  );
  expect((await s.asked("a", 2)).results).toEqual(["by a main\n"]);
});
