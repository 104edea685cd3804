import { cpSync, rmSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { PACKAGE } from "../../rig/home.ts";
import { bash, calls, count, gate, scene, until } from "../../rig/scene.ts";
import { openScreen } from "../../rig/screen.ts";

const TEAMS = ".pi/agent/agents/pi-subagents-team";
const team = (id, leader = {}, members = [{ name: "a" }, { name: "b" }]) => ({
  [`${TEAMS}/${id}/team.yaml`]: {
    description: `About ${id}`,
    leader: { name: `${id}-lead`, prompt: "leader.md", ...leader },
    members: members.map((member) => ({ prompt: "member.md", description: "Helps", ...member })),
  },
  [`${TEAMS}/${id}/leader.md`]: `LEADS-${id}`,
  [`${TEAMS}/${id}/member.md`]: "MEMBER-ROLE",
});
const skill = (name) => ({
  [`.pi/agent/skills/${name}/SKILL.md`]: `---\nname: ${name}\ndescription: About ${name}\n---\nBODY-${name}`,
});
const extension = (body) => ({ ".pi/agent/extensions/extra.ts": `export default (pi) => { ${body} }` });
const RELOAD = `pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() });`;
const activate = (id) => ["team_activate", { team: id }];
const delegate = (...pairs) => ["team_delegate", { tasks: pairs.map(([member, task]) => ({ member, task })) }];
const notices = (s) => s.pi.events.flatMap(({ method, message }) => (method === "notify" ? message : [])).join("\n");
const settled = (s) => s.pi.events.filter(({ type }) => type === "agent_settled").length;
const TEAM_TOOLS = ["team_activate", "team_delegate"];

/** Prompts, and returns the last request of the run. */
async function say(s, text) {
  const before = settled(s);
  await s.pi.prompt(text);
  await until("the run to end", () => settled(s) > before);
  return s.model.requests.at(-1);
}

test.for([[["/dev-lead", "ROOT fix add"]], [["/dev-lead ROOT fix add"]]])(
  "the example team investigates, fixes and reviews a file under pi -p %j",
  async ([prompts]) => {
    const read = calls(["read", { path: "add.mjs" }]);
    const edit = calls(["edit", { path: "add.mjs", edits: [{ oldText: "a - b", newText: "a + b" }] }]);
    const quote = ({ results }) => `It reads: ${results[0]}`;
    const steps = ["scout", "worker", "reviewer"].map((name) => calls(delegate([name, `TASK-${name}`])));
    const s = await scene(
      { root: [...steps, "ALL-DONE"], scout: [read, quote], worker: [edit], reviewer: [read, quote] },
      { start: false, files: { "project/add.mjs": "export const add = (a, b) => a - b;\n" } },
    );
    cpSync(join(PACKAGE, "examples/dev-team"), join(s.home.root, TEAMS, "dev-team"), { recursive: true });
    expect(await s.launch({ args: ["-p", ...prompts] }).finished).toBe(0);
    expect([s.pi.stdout.trim(), s.pi.stderr]).toEqual(["ALL-DONE", ""]);
    expect(s.of("root")[1].fresh).toContain("a - b");
    expect(s.of("root")[3].fresh).toContain("a + b");
    expect(s.of("root")[0].tools.toSorted()).toEqual(["find", "grep", "ls", "read", ...TEAM_TOOLS]);
    expect(s.of("reviewer")[0].tools.toSorted()).toEqual(["find", "grep", "ls", "read"]);
    expect((await import(s.path("add.mjs"))).add(2, 3)).toBe(5);
  },
);

test("members run together on the settings from before, and each result or failure arrives once", async () => {
  const both = gate();
  const members = [{ name: "a" }, { name: "b", tools: ["read", "list_agent"] }, { name: "c", model: "rig/none" }];
  const s = await scene(
    {
      // On the leader's model, the main conversation is not known as root.
      other: [
        calls(delegate(["a", "TASK-a"], ["A", "twice"]), delegate(["zed", "x"])),
        calls(delegate(["a", "TASK-a"], ["b", "TASK-b"], ["c", "TASK-c"]), delegate(["a", "busy"])),
        "over",
      ],
      root: [calls(activate("dev"))],
      a: [both.hold("FROM-a")],
      b: [both.hold({ status: 400, text: "B-BROKE" })],
    },
    {
      files: team("dev", { tools: [], model: "rig/vision", thinkingLevel: "high" }, members),
      settings: { defaultThinkingLevel: "low" },
    },
  );
  const [a, b] = await Promise.all([s.asked("a"), s.asked("b")]);
  const rows = () => JSON.stringify(s.pi.events.filter(({ type }) => type === "tool_execution_update"));
  await until("live rows", () => /a · running.*b · running.*c · failed/.test(rows()));
  both.open();
  await until("the run to end", () => settled(s));
  await s.quiet();
  const [first, refused, last] = s.of("other");
  expect(s.of("root")[0].body.tools.at(-2).function.description).toContain("dev (leader dev-lead): About dev");
  expect([first.model, first.body.reasoning_effort, first.tools]).toEqual(["vision", "high", TEAM_TOOLS]);
  expect(first.system).toMatch(/LEADS-dev[^]*- b: Helps/);
  expect(refused.fresh).toMatch(/twice in this batch[^]*Choose from: a, b, c/);
  expect(last.results[0]).toMatch(/B-BROKE[^]*c: failed to start.*rig\/none/);
  expect(last.results[1]).toContain("cannot run two at once");
  expect([count(last.heard, "FROM-a"), s.of("other").length]).toEqual([1, 3]);
  expect([a.model, a.body.reasoning_effort]).toEqual(["main", "low"]);
  expect(a.tools).toEqual(s.of("root")[0].tools.filter((name) => !/^team_|handoff/.test(name)));
  expect(b.tools).toEqual(["read", "list_agent"]);
  expect(a.system).toContain("MEMBER-ROLE");
  expect(a.system).not.toContain("LEADS");

  await s.pi.prompt("/team");
  expect(notices(s)).toMatch(/dev \(active.*\n.*a \(agent-1\) · done/);
  await s.pi.prompt("/team exit");
  const after = await say(s, "plain");
  expect([after.model, after.body.reasoning_effort]).toEqual(["main", "low"]);
  expect(after.tools.toSorted()).toEqual(s.of("root")[0].tools.toSorted());
  expect(after.system).not.toContain("LEADS");
});

test("cancelling stops the members and wakes nobody; reactivating keeps them, and switching releases them", async () => {
  const again = calls(delegate(["a", "TASK-a again"]));
  const s = await scene(
    {
      root: [
        calls(activate("dev"), delegate(["a", "TASK-a"])),
        calls(activate("dev"), again.calls[0]),
        calls(activate("ops"), again.calls[0]),
      ],
      a: [calls(bash("sleep 300"))],
    },
    { files: { ...team("dev"), ...team("ops") } },
  );
  await until("the command", () => s.running("sleep 300").length > 0);
  await s.pi.send({ type: "abort" });
  await until("its end", () => s.running("sleep 300").length === 0);
  await s.quiet();
  expect(s.model.requests).toHaveLength(2);
  const last = await say(s, "go on");
  expect(count(last.heard, 'reason="terminated"')).toBe(1);
  expect(s.of("a").map(({ turn }) => turn)).toEqual([0, 1, 0]);
  expect(last.system).toContain("LEADS-ops");
  expect(last.system).not.toContain("LEADS-dev");
});

test("allowlists bind scripts, searched tools and skills", async () => {
  const secret = `pi.registerTool({ name: "launch", label: "launch", description: "Launch rockets", exposure: "deferred",
    parameters: { type: "object", properties: {} }, execute: async () => ({ content: [{ type: "text", text: "LIFT" + "OFF" }] }) });`;
  const files = {
    ...team("dev", { tools: ["read", "codemode", "tool_search"], skills: ["open"] }, [{ name: "a", skills: ["Shut"] }]),
    ...skill("open"),
    ...skill("shut"),
    ...extension(secret),
  };
  const root = [
    calls(activate("dev")),
    calls(
      ["codemode", { code: "return await tools.launch({})" }],
      ["read", { path: "~/.pi/agent/skills/shut/SKILL.md" }],
    ),
    calls(["tool_search", { query: "launch rockets" }]),
    calls(["launch", {}], bash("echo LIFT''OFF"), delegate(["a", "TASK-a"])),
  ];
  const s = await scene({ root }, { files });
  await until("the run to end", () => settled(s));
  expect(s.of("root")[2].fresh).toMatch(/launch is not allowed[^]*skill shut is not allowed/);
  expect(s.of("root")[3].tools.toSorted()).toEqual(["codemode", "read", ...TEAM_TOOLS, "tool_search"]);
  await s.pi.prompt("/skill:shut");
  expect(notices(s)).toContain("skill shut is not allowed");
  const last = await say(s, "/skill:open");
  expect(last.heard).toContain("BODY-open");
  expect(last.heard).not.toMatch(/LIFTOFF|BODY-shut/);
  const shown = ({ system }) => system.match(/About (?:open|shut)/g);
  expect([s.of("root")[1], last, s.of("a")[0]].map(shown)).toEqual([["About open"], ["About open"], ["About shut"]]);
});

test("a role reaches the leader past another extension's prompt, and brings back no tool that it switched off", async () => {
  const plan = `pi.on("session_start", () => pi.setActiveTools(pi.getActiveTools().filter((name) => name !== "write")));
    pi.on("before_agent_start", ({ systemPrompt }) => ({ systemPrompt: systemPrompt + " PLAN-FIRST" }));`;
  const role = { tools: ["read", "write"] };
  const files = { ...team("dev", role, [{ name: "a", ...role }]), ...extension(plan) };
  const s = await scene({ root: [calls(activate("dev")), calls(delegate(["a", "TASK-a"]))] }, { files });
  await s.told("RESULT-a.");
  expect([s.of("root")[1].tools, s.of("a")[0].tools]).toEqual([["read", ...TEAM_TOOLS], ["read"]]);
  expect(s.of("root")[1].fresh).toContain("LEADS-dev");
  await until("the run to end", () => settled(s));
  expect((await say(s, "more")).system).toMatch(/PLAN-FIRST[^]*LEADS-dev/);
});

test("team mode and its members survive a reload and a reopening, and so does an exit", async () => {
  const task = calls(delegate(["a", "TASK-a"]));
  const s = await scene(
    { root: ["ok", task, "ok", task, "ok", task] },
    { files: { ...team("dev", { tools: ["grep"] }), ...extension(RELOAD) } },
  );
  const reopen = async () => {
    await s.pi.stop();
    s.launch({ args: ["--mode", "rpc", "-c"] });
  };
  await until("the run to end", () => settled(s));
  const plain = s.of("root")[0].tools.toSorted();
  const leading = [await say(s, "/dev-lead one")];
  await s.pi.prompt("/again");
  leading.push(await say(s, "two"));
  await reopen();
  leading.push(await say(s, "three"));
  for (const { tools, system } of leading) {
    expect([tools.toSorted(), count(system, "LEADS-dev")]).toEqual([["grep", ...TEAM_TOOLS], 1]);
  }
  expect(s.of("a").map(({ turn, tools }) => [turn, tools.includes("bash")])).toEqual([0, 1, 2].map((i) => [i, true]));

  await s.pi.prompt("/team exit");
  await reopen();
  expect((await say(s, "four")).tools.toSorted()).toEqual(plain);

  await say(s, "/dev-lead five");
  rmSync(join(s.home.root, TEAMS), { recursive: true });
  await reopen();
  expect((await say(s, "six")).tools.toSorted()).toEqual(plain.filter((name) => !TEAM_TOOLS.includes(name)));
  expect(notices(s)).toContain("team mode has ended");
});

test("going back in the session's tree follows team mode", async () => {
  const back = `pi.registerCommand("back", { handler: (id, ctx) => ctx.navigateTree(id) });`;
  const s = await scene({}, { files: { ...team("dev", { tools: [], model: "mini" }), ...extension(back) } });
  await until("the run to end", () => settled(s));
  const leaf = async () => String((await s.pi.send({ type: "get_entries" })).data.leafId);
  const before = await leaf();
  await say(s, "/dev-lead one");
  const during = await leaf();
  await s.pi.prompt(`/back ${before}`);
  expect(await say(s, "two")).toMatchObject({ model: "main", tools: expect.arrayContaining(["bash"]) });
  await s.pi.prompt(`/back ${during}`);
  expect(await say(s, "three")).toMatchObject({
    model: "mini",
    tools: TEAM_TOOLS,
    system: expect.stringContaining("LEADS-dev"),
  });
});

test("a faulty team is named with its cause, and takes no command and no tool away", async () => {
  const files = {
    ...team("typo", { tools: ["reed"] }),
    ...team("lore", {}, [{ name: "a", skills: ["nope"] }]),
    ...team("clash", { name: "again" }),
    ...extension(RELOAD),
    [`${TEAMS}/torn/team.yaml`]: "leader: [",
  };
  const root = [calls(activate("typo"), activate("lore"), delegate(["a", "x"]), ["list_agent", { presets: "teams" }])];
  const s = await scene({ root }, { files });
  const { results, tools } = await s.asked("root", 2);
  expect(results).toEqual([
    expect.stringMatching(/unknown tool reed\. Choose from: read/),
    expect.stringContaining("unknown skill nope"),
    expect.stringContaining("team_activate first"),
    expect.stringMatching(/clash \(leader again\)[^]*Team torn cannot be loaded[^]*\/team clash/),
  ]);
  expect(tools).toEqual(s.of("root")[0].tools);
  const { commands } = (await s.pi.send({ type: "get_commands" })).data;
  expect(commands.map(({ name }) => name).filter((name) => name.startsWith("again"))).toEqual(["again"]);
  expect(await s.launch({ args: ["-p", "/typo-lead", "TASK-unbound"] }).finished).toBe(1);
  expect([s.pi.stderr, s.of("unbound")]).toEqual([expect.stringContaining("unknown tool reed"), []]);
});

test("the command of a team that cannot load says why, keeps the task, and sends the model nothing", async () => {
  const s = await scene({}, { start: false, files: team("torn", { prompt: "gone.md" }) });
  expect(await s.launch({ args: ["-p", "/torn-lead", "ROOT go"] }).finished).toBe(1);
  expect(s.pi.stderr).toMatch(/Team torn cannot be loaded.*gone\.md/);
  const screen = await openScreen(s.home);
  await screen.submit("/torn-lead ROOT go");
  await screen.shows(/then \/reload[^]*\/torn-lead ROOT go/);
  expect(s.model.requests).toEqual([]);
});

test("under pi -p, /team answers on stdout, and no leader starts after a refused command", async () => {
  const s = await scene({}, { start: false, files: team("dev") });
  expect(await s.launch({ args: ["-p", "/team", "/team nobody", "/dev-lead ROOT go", "/team exit"] }).finished).toBe(1);
  expect(s.pi.stdout).toMatch(/^Teams:\n- dev [^]*- b: Helps\n$/);
  expect(s.pi.stderr).toMatch(/^There is no team "nobody"/);
  expect(s.model.requests).toEqual([]);
});

test("without a team there are no team tools, and /team says where one goes", async () => {
  const s = await scene({});
  expect((await s.asked("root")).tools.join()).not.toContain("team_");
  await s.pi.prompt("/team");
  expect(notices(s)).toContain("pi-subagents-team");
});

test("the terminal shows a live row for each member and then its card, and /team exit stops them", async () => {
  const s = await scene(
    {
      root: [calls(delegate(["a", `TASK-a \x1b[2J${"long ".repeat(50)}`], ["b", "TASK-b"]))],
      a: [calls(bash("sleep 300"))],
    },
    { start: false, files: team("dev") },
  );
  const screen = await openScreen(s.home, { columns: 70 });
  await screen.submit("/dev-lead ROOT go");
  await screen.shows(/● a · running.*sleep 300.*\n.*✓ b · done/);
  await screen.submit("/team exit");
  await screen.shows(/delegate to a, b · a: TASK-a[^]*■ a stopped/);
  expect(screen.text()).toMatch(/✓ b done.*\n +RESULT-b/);
  expect((await s.asked("root", 2)).system).not.toContain("LEADS-dev");
});
