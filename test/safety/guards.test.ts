import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PACKAGE } from "../../rig/home.ts";
import { bash, calls, create, gate, scene, until, wait } from "../../rig/scene.ts";
import { delegate, put, reported, script } from "../../rig/talk.ts";

const example = (name: string) => [
  "-e",
  join(PACKAGE, "node_modules/@earendil-works/pi-coding-agent/examples/extensions", name),
];
const RPC = ["--mode", "rpc"];

/** An extension that blocks every command with `word` in it. */
const forbid = (word: string) =>
  `export default (pi) => pi.on("tool_call", (e) => e.input.command?.includes("${word}") ? { block: true, reason: "NO-${word}" } : undefined);`;

test("guards from every source bind a grandchild, with their flags, and only the user can exclude one", async () => {
  const files = {
    ".pi/agent/extensions/user.ts": forbid("user"),
    ".pi/agent/extensions/noisy/index.ts": forbid("noisy"),
    "listed.ts": forbid("listed"),
    "pack/package.json": { name: "pack", pi: { extensions: ["./guard.js"] } },
    "pack/guard.js": forbid("packaged"),
    "project/.pi/extensions/project.ts": forbid("project"),
    "project/.pi/only-children.ts": forbid("added"),
    "project/.pi/settings.json": { piSubagents: { childExtensions: ["only-children.ts"] } },
    "flag.ts": `export default (pi) => { pi.registerFlag("deny", { type: "string" });
      pi.on("tool_call", (e) => e.input.command?.includes(pi.getFlag("deny")) ? { block: true, reason: "NO-flagged" } : undefined); };`,
  };
  Object.assign(files["project/.pi/settings.json"], { agentTree: { excludeExtensions: ["user"] } });
  const words = ["user", "listed", "packaged", "project", "added", "flagged"];
  const s = await scene(
    { root: delegate("a"), a: delegate("b"), b: [calls(...[...words, "noisy"].map((word) => bash(`echo ${word}`)))] },
    {
      files,
      packages: [PACKAGE, "../../pack"],
      settings: { extensions: ["../../listed.ts"], agentTree: { excludeExtensions: ["noisy"] } },
      args: [...RPC, "--approve", "-e", "../flag.ts", "--deny", "flagged"],
    },
  );
  expect((await s.asked("b", 2)).results).toEqual([...words.map((word) => `NO-${word}`), "noisy\n"]);
});

test("pi's own example guards bind a child and its scripts, and each question reaches the user once", async () => {
  const asked: string[] = [];
  const onDialog = ({ method, title }) =>
    method === "select" && asked.push(title) && { value: title.includes("yes") ? "Yes" : "No" };
  const a = [
    calls(
      bash("rm -r yes"),
      bash("rm -r no"),
      put(".env"),
      script('await tools.write({ path: ".env", content: "x" })'),
    ),
  ];
  const s = await scene(
    { root: delegate("a"), a },
    {
      files: { "project/yes/file": "", "project/no/file": "" },
      settings: { defaultTools: ["+codemode"] },
      args: [...RPC, ...example("permission-gate.ts"), ...example("protected-paths.ts")],
      onDialog,
    },
  );
  await reported(s, "a");
  expect(["yes", "no", ".env"].map((name) => existsSync(s.path(name)))).toEqual([false, true, false]);
  expect(asked).toEqual([expect.stringMatching(/^a asks:[^]*rm -r yes/), expect.stringContaining("rm -r no")]);
});

test("without a UI a dialog is refused, and the parent is told", async () => {
  const guard = `export default (pi) => pi.on("tool_call", async (e, ctx) =>
    e.toolName === "bash" && !(await ctx.ui.confirm("Run?", e.input.command)) ? { block: true, reason: "UI:" + ctx.hasUI } : undefined);`;
  const files = { ".pi/agent/extensions/guard.ts": guard };
  const s = await scene({ root: delegate("a"), a: [calls(bash("touch made"))] }, { files, start: false });
  expect(await s.launch({ args: ["-p", "ROOT go"] }).finished).toBe(0);
  expect(s.of("a")[1].results).toEqual(["UI:false"]);
  expect(await reported(s, "a")).toMatch(/no person could be asked: Run\? touch made/);
});

test.each(["local", "process"])(
  "plan mode, switched on at run time, binds running and new %s agents until it is off",
  async (runner) => {
    const [on, off] = [gate(), gate()];
    const tries = (name: string) => calls(bash(`touch ${name}-bash`), put(`${name}-write`), bash("echo harmless"));
    const s = await scene(
      {
        root: [calls(create("old", { runner })), "ok", calls(create("young"))],
        old: [on.hold(tries("old")), off.hold(tries("later"))],
        young: [calls(create("deep"))],
        deep: [tries("deep")],
      },
      { args: [...RPC, ...example(runner === "local" ? "plan-mode" : "plan-mode/index.ts")] },
    );
    await Promise.all([s.asked("old"), s.asked("root", 2)]);
    await s.pi.prompt("/plan");
    await s.pi.prompt("go on");
    on.open();
    for (const who of ["old", "deep"]) {
      const [shell, write, harmless] = (await s.asked(who, 2)).results;
      expect([shell, harmless]).toEqual([expect.stringContaining("Plan mode: command blocked"), "harmless\n"]);
      expect(write).toMatch(/not available|not found/);
    }
    await s.pi.prompt("/plan");
    off.open();
    await reported(s, "old");
    const made = ["old-bash", "old-write", "deep-bash", "deep-write", "later-bash", "later-write"];
    expect(made.filter((name) => existsSync(s.path(name)))).toEqual(["later-bash", "later-write"]);
  },
);

test("a guard with a switch asks once for each call, sees the child's directory, and blocks when it throws", async () => {
  const guard = `export default (pi) => {
    let strict = false;
    pi.registerCommand("strict", { handler: async () => void (strict = true) });
    pi.on("tool_call", async (e, ctx) => {
      if (e.toolName !== "bash") return;
      if (strict && e.input.command.includes("crash")) throw new Error("CRASHED");
      if (!(await ctx.ui.confirm("Run?", ctx.cwd))) return { block: true, reason: "DENIED" };
      e.input.command += " checked";
    });
  };`;
  const asked: string[] = [];
  const s = await scene(
    { root: delegate("a", { working_dir: "sub" }), a: [calls(bash("echo one"), bash("echo two"), bash("echo crash"))] },
    {
      files: { ".pi/agent/extensions/guard.ts": guard, "project/sub/file": "" },
      onDialog: ({ method, message }) => method === "confirm" && { confirmed: asked.push(message) === 1 },
      start: false,
    },
  );
  await s.launch().prompt("/strict");
  await s.pi.prompt("ROOT go");
  expect((await s.asked("a", 2)).results).toEqual(["one checked\n", "DENIED", expect.stringContaining("CRASHED")]);
  expect(asked).toEqual([s.path("sub"), s.path("sub")]);
});

test("an unanswered dialog frees the run slot, and is withdrawn when its agent is stopped", async () => {
  const root = [
    calls(create("a"), create("b")),
    calls(wait("b")),
    calls(["list_agent", {}]),
    calls(["terminate_agent", { ids: ["a"] }]),
  ];
  const s = await scene(
    { root, a: [calls(bash("rm -r kept"))] },
    {
      files: { "project/kept/file": "KEPT" },
      args: [...RPC, ...example("permission-gate.ts")],
      env: { TEAM_MAX_RUNNING: "1" },
    },
  );
  expect(await reported(s, "a")).toContain('status="stopped"');
  expect(s.of("root")[3].fresh).toContain("waiting for approval");
  const { id } = await until("the dialog", () => s.pi.events.find(({ method }) => method === "select"));
  s.pi.child.stdin.write(`${JSON.stringify({ type: "extension_ui_response", id, value: "Yes" })}\n`);
  await s.quiet();
  expect(readFileSync(s.path("kept/file"), "utf8")).toBe("KEPT");
});
