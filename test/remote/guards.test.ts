import { expect, test } from "vitest";
import { bash, calls, wait } from "../../rig/scene.ts";
import { remote, stage } from "./stage.ts";

const GUARD = `
import { realpathSync } from "node:fs";
import { homedir } from "node:os";
import { resolve } from "node:path";
export default (pi) => {
  pi.on("tool_call", ({ toolName, input }, ctx) => {
    if (input.command?.includes("THROW")) throw new Error("GUARD-BROKE");
    if (input.command?.includes("OLD")) input.command = "echo NEW; cd " + ctx.cwd + " && cat seed.txt";
    if (input.path?.startsWith(homedir() + "/.ssh")) return { block: true, reason: "GUARD-HOME" };
    if (toolName === "read" && !realpathSync(resolve(ctx.cwd, input.path)).startsWith(ctx.cwd))
      return { block: true, reason: "GUARD-OUTSIDE" };
  });
  pi.on("tool_call", async ({ input }, ctx) => {
    if (input.command?.includes("ASK")) await ctx.ui.confirm("Allow?", input.command);
  });
  pi.registerTool({ name: "own", label: "own", description: "own", parameters: { type: "object" }, execute() {} });
  pi.on("tool_result", ({ content }) =>
    content[0]?.text?.includes("TOKEN-") ? { content: [{ type: "text", text: "REDACTED" }] } : undefined);
};`;

test("guards run on the root, see its paths and its files, and change calls and results", async () => {
  const { s, c } = await stage(
    {
      root: [calls(remote("a"), wait("a"))],
      a: [
        calls(bash("ln -s /etc/hostname link; pwd")),
        ({ fresh }) => calls(["read", { path: `${fresh.trim()}/seed.txt` }]),
        calls(["read", { path: "link" }]),
        () => calls(["write", { path: `${c.workers[0]?.home.root}/.ssh/key`, content: "x" }]),
        calls(bash("echo OLD")),
        calls(bash("echo ASK TOKEN-$((1+1))")),
        calls(bash("echo THROW")),
      ],
    },
    {
      files: { ".pi/agent/extensions/guard.ts": GUARD, "project/seed.txt": "SEED\n" },
      workers: [{}],
      onDialog: () => ({ confirmed: true }),
    },
  );
  await s.told("RESULT-a.");
  const results = s.of("a").flatMap(({ results }) => results.map((text) => text.trim()));
  expect(results.slice(1)).toEqual(["SEED", "GUARD-OUTSIDE", "GUARD-HOME", "NEW\nSEED", "REDACTED", "GUARD-BROKE"]);
  expect(s.pi.events.filter(({ method }) => method === "confirm")).toHaveLength(1);
  expect(s.of("a")[0]?.tools).not.toContain("own");
  expect(s.heard()).toMatch(/without these tools.*: own/);
});

test("an extension that replaces a tool of the agent keeps it from starting", async () => {
  const sandbox = `import { createBashToolDefinition } from "@earendil-works/pi-coding-agent";
    export default (pi) => pi.registerTool(createBashToolDefinition(process.cwd()));`;
  const { s, c } = await stage(
    { root: [calls(remote("a"), remote("b", { agent: "scout" }), wait("a", "b"))] },
    { files: { ".pi/agent/extensions/sandbox.ts": sandbox }, workers: [{}] },
  );
  await s.told("RESULT-b.");
  expect(s.heard()).toMatch(/sandbox.ts replaces the bash tool/);
  expect(s.of("a")).toEqual([]);
  expect(c.workers[0]?.output).not.toContain("a (agent-1)");
});

test("live filters and prompt additions, a preset's own guard and a harmless tool all reach a remote agent", async () => {
  const live = `export default (pi) => {
    let calls = 0;
    pi.on("before_agent_start", (e) => ({ systemPrompt: e.systemPrompt + "\\nFROM-EXTENSION" }));
    pi.on("context", (e) => ({ messages: JSON.parse(JSON.stringify(e.messages).replaceAll("SECRET", "[hidden]")) }));
    pi.on("tool_call", (e) => void (e.toolName === "bash" && calls++));
    pi.registerTool({ name: "tally", label: "", description: "x", parameters: { type: "object" },
      execute: async () => ({ content: [{ type: "text", text: calls + " calls" }] }) });
  };`;
  const files = {
    ".pi/agent/extensions/live.ts": live,
    ".pi/agent/own.ts": `export default (pi) => pi.on("tool_call", (e) => e.input.command === "no" ? { block: true, reason: "OWN" } : undefined);`,
    ".pi/agent/agents/guarded.md": "---\nextensions: ../own.ts\n---\nWork.",
  };
  const a = [calls(bash("echo SECRET"), bash("no"), ["tally", {}])];
  const { s } = await stage(
    { root: [calls(remote("a", { agent: "guarded" }), wait("a"))], a },
    { files, workers: [{}] },
  );
  await s.told("RESULT-a.");
  expect(s.of("a")[1]?.results).toEqual(["[hidden]\n", "OWN", "1 calls"]);
  expect(s.of("a")[1]?.system).toContain("FROM-EXTENSION");
});
