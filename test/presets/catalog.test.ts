import { rmSync, symlinkSync } from "node:fs";
import { createEventBus } from "@earendil-works/pi-coding-agent";
import { expect, test, vi } from "vitest";
import { projectChildExtensions } from "../../presets/child-extensions.ts";
import { describePresets } from "../../presets/listing.ts";
import { watchOffers } from "../../presets/offers.ts";
import { folder, presetText } from "./folder.ts";

const USER = ".pi/agent/agents";
const PROJECT = "project/.pi/agents";

test("each source shadows the later ones, and a removed file gives way at once", async () => {
  const order = [PROJECT, "project/more", "local/agents", USER, "global/agents"].map((path) => `${path}/scout.md`);
  const { at, catalog } = folder({
    ...Object.fromEntries(order.map((path) => [path, presetText()])),
    "project/.pi/subagents.json": '\uFEFF{"paths": ["../more"]}\r\n',
    "local/package.json": { name: "local", version: "1.2.0", pi: { agents: ["./agents"] } },
    "global/package.json": { name: "global", "pi-subagents": { agents: ["agents"] } },
  });
  const packages = () => [
    { scope: "user", installedPath: at("global") },
    { scope: "project", installedPath: at("local") },
  ];
  const presets = catalog({ packages, cwd: at("project/src") });
  expect(presets.list("*").problems.filter((problem) => problem.includes("shadowed"))).toHaveLength(5);
  const sources: string[] = [];
  for (const path of order) {
    sources.push((await presets.resolve("SCOUT")).preset.source);
    rmSync(at(path));
  }
  expect(sources).toEqual(["project", "project", "package local@1.2.0", "user", "package global"]);
  expect((await presets.resolve("scout")).preset.tools).toEqual(["read", "grep", "find", "ls", "git"]);
});

test("added, edited and renamed presets are seen without a reload", async () => {
  const { write, catalog } = folder();
  const presets = catalog();
  expect((await presets.resolve(undefined)).preset).toMatchObject({ name: "worker", spawning: true });
  write(`${USER}/worker.md`, presetText("", "MINE"));
  expect((await presets.resolve(undefined)).preset.body).toBe("MINE");
  write(`${USER}/worker.md`, presetText("name: builder", "EDITED"));
  expect((await presets.resolve("Builder")).preset.body).toBe("EDITED");
  expect((await presets.resolve("worker")).preset.body).toBe("EDITED");
});

test("a file added to a nested folder shadows at once, and a name taken in place after warming", async () => {
  const { write, catalog } = folder({ [`${USER}/deep/er/a.md`]: presetText() });
  const presets = catalog();
  presets.warm();
  write(`${USER}/deep/er/scout.md`, presetText("", "NESTED"));
  expect((await presets.resolve("scout")).preset.body).toBe("NESTED");
  write(`${USER}/deep/er/a.md`, presetText("name: worker", "RENAMED"));
  presets.warm();
  expect((await presets.resolve("worker")).preset.body).toBe("RENAMED");
});

test("no spawn scans a warm catalog", async () => {
  const packages = vi.fn<() => []>(() => []);
  const presets = folder().catalog({ packages });
  expect(packages).not.toHaveBeenCalled();
  presets.warm();
  await Promise.all(["worker", "scout", "worker"].map((name) => presets.resolve(name)));
  expect(packages).toHaveBeenCalledTimes(1);
});

test("only a name that is nothing like a preset falls back to worker", async () => {
  const { at, write, catalog } = folder({
    [`${USER}/file.md`]: presetText("name: auditor\nbudget: lots"),
    [`${USER}/README.md`]: "# Not a preset",
    [`${USER}/pi-subagents-team/t/lead.md`]: presetText(),
  });
  symlinkSync(at(USER), at(`${USER}/loop`));
  const presets = catalog();
  expect(await presets.resolve("zookeeper")).toMatchObject({
    preset: { name: "worker" },
    notes: [expect.stringContaining("worker")],
  });
  await expect(presets.resolve("reveiwer")).rejects.toThrow("Did you mean reviewer?");
  await expect(presets.resolve("auditor")).rejects.toThrow(/file\.md: budget/);
  const found = presets.list("*");
  expect([found.presets.length, found.problems.length]).toEqual([4, 1]);
  write("project/.pi/subagents.json", "{");
  await expect(presets.resolve("zookeeper")).rejects.toThrow(/not valid JSON/);
});

test("an untrusted project is asked about only when needed, shadows nothing and shows no text", async () => {
  const { at, catalog } = folder({
    [`${PROJECT}/worker.md`]: presetText("description: SECRET", "SECRET"),
    [`${PROJECT}/secret.md`]: presetText("budget: SECRET"),
    "project/.pi/subagents.json": "SECRET",
  });
  const confirmTrust = vi.fn<() => Promise<boolean>>().mockResolvedValue(false);
  const presets = catalog({ trusted: () => undefined });
  await presets.resolve("scout", confirmTrust);
  expect(describePresets(presets.list("*"))).not.toMatch(/secret/i);
  await expect(presets.resolve("secrat", confirmTrust)).rejects.toThrow(/^(?!.*secret).*not trusted/);
  expect(confirmTrust).not.toHaveBeenCalled();
  expect((await presets.resolve(undefined, confirmTrust)).preset.source).toBe("bundled");
  expect(confirmTrust).toHaveBeenCalledWith(at("project"));
  await expect(presets.resolve("secret", confirmTrust)).rejects.toThrow(/not trusted/);
  confirmTrust.mockResolvedValue(true);
  expect((await presets.resolve(undefined, confirmTrust)).preset.body).toBe("SECRET");
});

test("a listing is bounded and free of escape sequences", async () => {
  const files = Array.from({ length: 500 }, (_, i) => [
    `${USER}/p${i}.md`,
    presetText(`description: \x1b[2Jtopic${i}x`),
  ]);
  const presets = folder(Object.fromEntries(files)).catalog();
  const all = describePresets(presets.list("*"));
  expect(all).toMatch(/worker[^]*464 more/);
  expect(all).not.toContain("\x1b");
  expect(describePresets(presets.list("TOPIC417x"))).toMatch(/Preset p417[^]*ROLE/);
  expect(presets.list("p4").presets).toHaveLength(1);
});

test("an offer works in either load order, for one session, until it is withdrawn", async () => {
  const { at, catalog } = folder({
    "kit/package.json": { name: "kit", version: "2.0.0" },
    "kit/a/extra.md": presetText(),
  });
  const [events, offer] = [createEventBus(), { directory: at("kit/a") }];
  const otherSession = watchOffers(createEventBus());
  events.on("agent-tree:presets:discover", () => events.emit("agent-tree:presets:register", offer));
  const presets = catalog({ offered: watchOffers(events) });
  expect((await presets.resolve("extra")).preset.source).toBe("package kit@2.0.0");
  expect(otherSession()).toEqual([]);
  events.emit("agent-tree:presets:unregister", offer);
  expect((await presets.resolve("extra")).preset.name).toBe("worker");
});

test("a project's extensions must be files physically inside it", async () => {
  const { at, write, catalog } = folder({ "project/guard.ts": "", "outside.ts": "" });
  symlinkSync(at("outside.ts"), at("project/link.ts"));
  const configure = (childExtensions: unknown) => () => {
    write("project/.pi/settings.json", { piSubagents: { childExtensions } });
    return projectChildExtensions(at("project/src"));
  };
  expect(configure(["../guard.ts"])()).toEqual([at("project/guard.ts")]);
  expect(configure(["../link.ts"])).toThrow(/outside the project root/);
  expect(configure(["../src"])).toThrow(/not a file/);
  expect(configure(["gone.ts"])).toThrow(/does not exist/);
  expect(configure([1])).toThrow(/list of paths/);
  expect(configure(Array(17).fill("../guard.ts"))).toThrow(/limit is 16/);
  write(`${PROJECT}/linked.md`, presetText("extensions: ../../link.ts"));
  await expect(catalog().resolve("linked")).rejects.toThrow(/outside the project root/);
});

test("neither the user's own .pi nor one above the repository is the project's", () => {
  const settings = { piSubagents: { childExtensions: ["gone.ts"] } };
  const { at } = folder({ ".pi/settings.json": settings, "work/.pi/settings.json": settings, "work/repo/.git": "" });
  expect([at("project"), at("work/repo")].flatMap(projectChildExtensions)).toEqual([]);
});
