import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { PACKAGE } from "../../rig/home.ts";
import { bash, calls, create, range, scene } from "../../rig/scene.ts";
import { presetText } from "./folder.ts";

const USER = ".pi/agent/agents";
const APPROVED = ["--mode", "rpc", "--approve"];
const list = (presets) => ["list_agent", { presets }];
const manifest = (name) => ({ name, version: "1.0.0", pi: { extensions: [], agents: ["./agents"] } });

test("each of the six sources wins over those after it, and the listing says what is shadowed or broken", async () => {
  const sources = ["project/.pi/agents", "project/more", "project/kit/agents", USER, "kit/agents"];
  // Source i has the presets p0 to pi, so preset i is first found in source i.
  const presets = sources.flatMap((source, i) =>
    range(i + 1).map((j) => [`${source}/p${j}.md`, presetText("", `FROM-${i}`)]),
  );
  const files = {
    ...Object.fromEntries(presets),
    "project/.pi/subagents.json": { paths: ["../more"] },
    "project/.pi/settings.json": { packages: ["../kit"] },
    "project/kit/package.json": manifest("local-kit"),
    "kit/package.json": manifest("user-kit"),
    [`${USER}/torn.md`]: presetText("budget: lots"),
  };
  const spawns = range(5).map((i) => create(`p${i}`, { agent: `P${i}` }));
  const s = await scene(
    { root: [calls(...spawns, create("s", { agent: "scout" }), list("*"), list("p2"))] },
    { files, packages: [PACKAGE, "../../kit"], args: APPROVED },
  );
  for (const i of range(5)) expect((await s.asked(`p${i}`)).system.match(/FROM-\d/g)).toEqual([`FROM-${i}`]);
  expect((await s.asked("s")).tools).not.toContain("bash");
  const [all, one] = (await s.asked("root", 2)).results.slice(-2);
  expect(all).toMatch(
    /scout \(bundled\)[^]*p4 \(package user-kit@1\.0\.0\)[^]*torn\.md: budget[^]*shadowed[^]*rig\/mini/,
  );
  expect(one).toMatch(/Preset p2 \(package local-kit@1\.0\.0\)[^]*FROM-2/);
});

test("an extension offers presets over pi.events, and withdraws them", async () => {
  const offering = `export default (pi) => {
    const offer = { directory: process.env.HOME + "/kit/agents" };
    pi.events.on("agent-tree:presets:discover", () => pi.events.emit("agent-tree:presets:register", offer));
    pi.events.emit("agent-tree:presets:register", offer);
    pi.on("tool_call", ({ toolName }) => { if (toolName === "bash") pi.events.emit("agent-tree:presets:unregister", offer); });
  }`;
  const files = {
    ".pi/agent/extensions/offer.ts": offering,
    "kit/package.json": manifest("kit"),
    "kit/agents/offered.md": presetText("", "OFFERED-ROLE"),
  };
  const spawn = (name) => create(name, { agent: "offered" });
  const s = await scene(
    { root: [calls(spawn("a"), list("offered")), calls(bash("true")), calls(spawn("b"))] },
    { files },
  );
  expect((await s.asked("a")).system).toContain("OFFERED-ROLE");
  expect((await s.asked("b")).system).not.toContain("OFFERED-ROLE");
  expect(s.of("root")[1].results[1]).toContain("package kit@1.0.0");
});

test.for([true, false])("the trust question is asked once, and the answer %s holds", async (confirmed) => {
  const asked = [];
  const onDialog = ({ method, title }) => method === "confirm" && asked.push(title) > 0 && { confirmed };
  const spawn = (name) => create(name, { agent: "house" });
  const s = await scene(
    { root: [calls(list("*")), calls(spawn("a"), spawn("b")), calls(spawn("c"), ["wait_for_agent", {}])] },
    { files: { "project/.pi/agents/house.md": presetText("description: HOUSE", "HOUSE") }, onDialog },
  );
  const { heard } = await s.asked("root", 4);
  expect(asked).toHaveLength(1);
  expect(heard).not.toContain("HOUSE");
  expect(s.children().map(({ system }) => system.includes("HOUSE"))).toEqual(confirmed ? [true, true, true] : []);
});

test("without a UI a project's presets are denied", async () => {
  const s = await scene(
    { root: [calls(create("a"), create("b", { agent: "house" }))] },
    {
      start: false,
      files: Object.fromEntries(
        ["worker", "house"].map((name) => [`project/.pi/agents/${name}.md`, presetText("", "HOUSE")]),
      ),
    },
  );
  await s.launch({ args: ["-p", "ROOT go"] }).finished;
  expect(s.heard()).toMatch(/not trusted[^]*RESULT-a/);
  expect([s.of("b"), JSON.stringify(s.model.requests).includes("HOUSE")]).toEqual([[], false]);
});

test("childExtensions guard the children alone, and one outside the project starts no child", async () => {
  const guard = `export default (pi) => pi.on("tool_call", () => ({ block: true, reason: "GUARDED" }))`;
  const settings = (path) => JSON.stringify({ piSubagents: { childExtensions: [path] } });
  const s = await scene(
    {
      root: [
        calls(create("a", { working_dir: "src" }), ["wait_for_agent", {}]),
        calls(["write", { path: ".pi/settings.json", content: settings("../../outside.ts") }]),
        calls(create("b")),
      ],
      a: [calls(bash("touch made"))],
    },
    {
      args: APPROVED,
      files: {
        "project/.pi/settings.json": settings("../src/guard.ts"),
        "project/src/guard.ts": guard,
        "outside.ts": guard,
      },
    },
  );
  expect((await s.asked("root", 4)).fresh).toContain("outside the project root");
  expect([s.of("a")[1].results, existsSync(s.path("src/made")), s.of("b")]).toEqual([["GUARDED"], false, []]);
});

test("the call's model beats the preset's unless that is pinned, and allowedModels binds both", async () => {
  const files = {
    [`${USER}/loose.md`]: presetText("model: mini"),
    [`${USER}/pinned.md`]: presetText("model: rig/mini\npin_model: true"),
    [`${USER}/dear.md`]: presetText("model: rig/vision"),
  };
  const spawns = [
    create("a", { agent: "loose" }),
    create("b", { agent: "loose", model: "rig/main" }),
    create("c", { agent: "pinned", model: "rig/main" }),
    create("d", { model: "vision" }),
    create("e", { agent: "dear" }),
  ];
  const s = await scene(
    { root: [calls(...spawns)] },
    { files, settings: { agentTree: { allowedModels: ["rig/m*"] } } },
  );
  const children = await Promise.all(["a", "b", "c"].map((name) => s.asked(name)));
  expect(children.map(({ model }) => model)).toEqual(["mini", "main", "mini"]);
  expect((await s.asked("root", 2)).results.slice(2)).toEqual(
    ["pins its model", "allowedModels", "allowedModels"].map((text) => expect.stringContaining(text)),
  );
});

test("500 presets add nothing to a request, and are found by a search", async () => {
  const files = Object.fromEntries(range(500).map((i) => [`${USER}/p${i}.md`, presetText(`description: topic${i}x`)]));
  const [many, none] = await Promise.all([scene({ root: [calls(list("topic417x"))] }, { files }), scene({})]);
  expect((await many.asked("root")).bytes).toBe((await none.asked("root")).bytes);
  expect((await many.asked("root", 2)).fresh.match(/topic\d+x/g)).toEqual(["topic417x"]);
});
