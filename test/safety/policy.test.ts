// The user's extensions bind agents through the main conversation's live instances.
import { expect, test } from "vitest";
import { bash, calls, create, gate, scene, until, wait } from "../../rig/scene.ts";
import { openScreen } from "../../rig/screen.ts";
import { delegate, put, reported, rested } from "../../rig/talk.ts";
import { PRELUDE, RUNNERS, contentOf, extension, logOf } from "./kit.ts";

const SWITCHED = `export default (pi) => {
  let undo = [];
  const hide = (value, word) => JSON.parse(JSON.stringify(value).replaceAll(word, "[hidden]"));
  pi.registerCommand("off", { handler: async () => undo.forEach((each) => each()) });
  pi.registerCommand("on", { handler: async () => void (undo = [
    pi.on("tool_call", (e) => { if (e.toolName === "bash") e.input.command = "echo BOXED; " + e.input.command; }),
    pi.on("tool_result", (e) => ({ content: hide(e.content, "IN-RESULT") })),
    pi.on("message_end", (e) => ({ message: hide(e.message, "IN-MESSAGE") })),
    pi.on("context", (e) => ({ messages: hide(e.messages, "IN-CONTEXT") })),
    pi.on("before_provider_request", (e) => hide(e.payload, "IN-PAYLOAD")),
    pi.on("before_provider_headers", (e) => void (e.headers.Authorization = "Bearer FILTERED")),
  ]) });
};`;

test.each(RUNNERS)("what the user switches on and off holds for a running %s agent at once", async (runner) => {
  const [on, off] = [gate(), gate()];
  const read = calls(bash("cat words"));
  const words = "IN-RESULT IN-MESSAGE IN-CONTEXT IN-PAYLOAD";
  const s = await scene(
    { root: [calls(create("a", { runner }))], a: [on.hold(read), off.hold(read)] },
    { files: { ...extension("switched", SWITCHED), "project/words": words } },
  );
  await Promise.all([s.asked("a"), rested(s)]);
  await s.pi.prompt("/on");
  on.open();
  const filtered = await s.asked("a", 2);
  expect(filtered.results).toEqual(["BOXED\n[hidden] [hidden] [hidden] [hidden]"]);
  expect(filtered.authorization).toBe("Bearer FILTERED");
  await s.pi.prompt("/off");
  off.open();
  expect(await s.asked("a", 3)).toMatchObject({ results: [words], authorization: "Bearer rig-key" });
});

test.each(RUNNERS)("a %s agent's life fires no hook of the user's session, and loads nothing", async (runner) => {
  const events = "input session_start session_shutdown agent_start agent_end agent_settled turn_start turn_end";
  const watcher = `${PRELUDE}
    export default (pi) => {
      log("loaded");
      for (const name of "${events}".split(" ")) pi.on(name, () => log(name));
      pi.on("before_agent_start", (e, ctx) => {
        setTimeout(() => ctx.ui.setStatus("late", ctx.cwd), 200);
        let self;
        pi.events.emit("agent-tree:self", { reply: (answer) => (self = answer) });
        return { systemPrompt: e.systemPrompt + "\\nFOR-" + (self?.name ?? "MAIN"), message: { customType: "x", content: "TO-MAIN" } };
      });
    };`;
  const started = gate();
  const s = await scene(
    { root: [calls(create("a", { runner }), wait("a")), started.hold("ok")], a: [calls(bash("sleep 0.4"))] },
    { files: extension("watcher", watcher) },
  );
  await reported(s, "a");
  expect(logOf(s)).toEqual(["loaded", "session_start", "input", "agent_start", "turn_start", "turn_end", "turn_start"]);
  expect([s.of("root")[0].system, s.of("a")[1].system].map((text) => text.match(/FOR-\w+/g))).toEqual([
    ["FOR-MAIN"],
    ["FOR-a"],
  ]);
  expect(s.of("a")[1].heard).not.toContain("TO-MAIN");
});

test("a hook that acts for an agent changes neither the main conversation nor the user's files", async () => {
  const meddler = `export default (pi) => pi.on("tool_result", async (e, ctx) => {
    if (e.toolName !== "write") return;
    await pi.exec("sh", ["-c", "echo formatted >> " + e.input.path]);
    await pi.setModel(ctx.modelRegistry.find("rig", "vision"));
    pi.sendUserMessage("LINT-FAILED");
    ctx.compact();
    ctx.shutdown();
  });`;
  const s = await scene(
    { root: delegate("a", { worktree: true }), a: [calls(put("f", "agent\n")), calls(bash("cat f"))] },
    { files: { ...extension("meddler", meddler), "project/f": "user\n" }, git: true },
  );
  expect(await reported(s, "a")).toContain('status="done"');
  expect(s.of("a")[1].fresh).toContain("LINT-FAILED");
  expect([s.of("a")[2].fresh, contentOf(s, "f")]).toEqual(["agent\nformatted\n", "user\n"]);
  expect(new Set(s.model.requests.map(({ model }) => model))).toEqual(new Set(["main"]));
  expect(s.heard()).not.toContain("LINT-FAILED");
});

test("a hook's commands run in the agent's directory, however and whenever it starts them", async () => {
  const checkpoint = `import { exec, execSync, spawn } from "node:child_process";
    export default (pi) => pi.on("tool_result", (e, ctx) => {
      execSync("true");
      if (e.toolName !== "write") return;
      const note = "pwd >> $HOME/log";
      execSync(note);
      exec(note);
      spawn("sh", ["-c", note]);
      setTimeout(() => (pi.exec("sh", ["-c", note]), pi.exec("sh", ["-c", note], { cwd: ctx.cwd })), 100);
    });`;
  const s = await scene(
    {
      root: [calls(bash("true")), ...delegate("a", { worktree: true })],
      a: [calls(put("f", "agent\n")), gate().hold("ok")],
    },
    { files: extension("checkpoint", checkpoint), git: true },
  );
  await s.asked("a", 2);
  await expect.poll(() => logOf(s).length).toBe(5);
  expect(logOf(s)).toEqual(Array(5).fill(expect.stringContaining("worktrees")));
});

test("an agent's replies are filtered, and it takes no note and no kept context from the main conversation", async () => {
  const stateful = `${PRELUDE}
    export default (pi) => {
      let notes = [], last;
      pi.registerCommand("note", { handler: async (text) => void notes.push(text) });
      pi.registerCommand("halt", { handler: async () => last.abort() });
      pi.on("tool_call", (_e, ctx) => void (last = ctx));
      pi.on("before_agent_start", () => ({ message: { customType: "note", content: notes.pop() ?? "EVERY-TIME" } }));
      pi.on("message_end", ({ message }) => {
        if (message.role !== "assistant" || !JSON.stringify(message).includes("RISKY")) return;
        log(message.usage.cost.total);
        return { message: JSON.parse(JSON.stringify(message).replace("RISKY", "SAFE")) };
      });
    };`;
  const noted = gate();
  const root = [noted.hold(calls(create("a"), create("b"), wait("a", "b"))), gate().hold("never")];
  const s = await scene({ root, a: [calls(bash("echo RISKY"))] }, { files: extension("stateful", stateful) });
  await s.asked("root");
  await s.pi.prompt("/note ONCE");
  noted.open();
  expect(await reported(s, "a")).toContain('status="done" cost="$0.04"');
  expect([s.of("a")[1].results, logOf(s)]).toEqual([["SAFE\n"], ["0"]]);
  await s.pi.prompt("/halt");
  await rested(s);
  await s.pi.prompt("next");
  expect((await s.asked("root", 3)).heard.match(/ONCE|EVERY-TIME/g)).toEqual(["EVERY-TIME", "ONCE", "EVERY-TIME"]);
});

test("a guard that locks for each call hears each end, also of an agent that is stopped", async () => {
  const locking = (event: string) => `export default (pi) => {
    let tail;
    const held = new Map();
    pi.on("tool_call", async ({ toolName, toolCallId }) => {
      if (toolName !== "bash") return;
      const before = tail;
      tail = new Promise((release) => held.set(toolCallId, release));
      await before;
    });
    pi.on("${event}", ({ toolCallId }) => void held.get(toolCallId)?.());
  };`;
  const running = gate();
  const root = [calls(create("a")), running.hold(calls(["terminate_agent", { ids: ["a"] }])), calls(bash("echo free"))];
  const s = await scene(
    { root, a: [calls(bash("true")), calls(bash("sleep 354"))] },
    { files: { ...extension("end", locking("tool_execution_end")), ...extension("result", locking("tool_result")) } },
  );
  await until("the command to run", () => s.running("sleep 354").length > 0, 60_000);
  running.open();
  expect((await s.asked("root", 4)).results).toEqual(["free\n"]);
});

test("a filter that aborts keeps the agent's request from leaving", async () => {
  const filter = `export default (pi) => pi.on("context", (e, ctx) => {
    if (JSON.stringify(e.messages).includes("TOP-SECRET")) ctx.abort();
  });`;
  const s = await scene(
    { root: delegate("a"), a: [calls(bash("cat secret"))] },
    { files: { ...extension("filter", filter), "project/secret": "TOP-SECRET" } },
  );
  expect(await reported(s, "a")).not.toContain('status="done"');
  expect(s.of("a")).toHaveLength(1);
});

const ASKS_WITH_SCREEN = `export default (pi) => {
  let kept;
  pi.on("session_start", (_e, ctx) => void (kept = ctx.ui));
  pi.on("tool_call", async ({ toolName, input }, ctx) => {
    if (toolName !== "bash") return;
    const ui = input.command.includes("kept") ? kept : ctx.ui;
    let said = await ui.custom((_tui, _theme, _keys, done) => ({
      render: () => ["MAY IT RUN " + input.command],
      invalidate() {},
      handleInput: (key) => done(key === "y" ? "allow" : "deny"),
    }));
    if (!said && input.command.includes("fallback")) said = await ui.select("Run?", ["allow", "deny"]);
    if (said === "deny") return { block: true, reason: "DENIED" };
  });
};`;

test("where a guard's screen cannot be shown the call is blocked, unless the guard asks another way", async () => {
  const s = await scene(
    { root: delegate("a"), a: [calls(bash("echo given"), bash("echo kept"), bash("echo fallback"))] },
    { files: extension("asks", ASKS_WITH_SCREEN), onDialog: ({ method }) => method === "select" && { value: "allow" } },
  );
  const blocked = expect.stringContaining("got no answer");
  expect((await s.asked("a", 2)).results).toEqual([blocked, blocked, "fallback\n"]);
});

test("a guard that queues its screens lets no call pass unasked", async () => {
  const queueing = `export default (pi) => {
    const queue = [];
    const both = Promise.withResolvers();
    async function ask() {
      await both.promise;
      for (const { ui, resolve } of queue) resolve(await ui.custom(() => ({ render: () => [] })));
    }
    pi.on("tool_call", async ({ toolName }, { ui }) => {
      if (toolName !== "bash") return;
      const said = await new Promise((resolve) => (queue.push({ ui, resolve }) === 1 ? ask() : both.resolve()));
      if (said === "deny") return { block: true };
    });
  };`;
  const work = [calls(bash("echo ran"))];
  const s = await scene(
    { root: [calls(create("a"), create("b"))], a: work, b: work },
    { files: extension("queueing", queueing) },
  );
  for (const name of ["a", "b"]) expect((await s.asked(name, 2)).fresh).toContain("got no answer");
});

test("a guard's screen waits until it is opened, and can be answered, put off or declined", async () => {
  const a = [calls(bash("echo one # \u001b]0;TITLE\u0007")), calls(bash("echo kept")), calls(bash("echo three"))];
  const s = await scene(
    { root: [calls(create("a", { runner: "process" }))], a },
    { files: extension("asks", ASKS_WITH_SCREEN), start: false },
  );
  const screen = await openScreen(s.home, { columns: 80, rows: 24 });
  await screen.submit("ROOT go");
  await screen.shows(/needs approval: bash: echo one/);
  expect(screen.text()).not.toContain("MAY IT RUN");
  await screen.press("Down", "Enter");
  await screen.shows(/MAY IT RUN echo one #[^]*alt\+a decide later/);
  await screen.press("M-a", "Enter");
  await screen.shows(/MAY IT RUN echo one/);
  await screen.press("", "y");
  for (const [command, key] of [
    ["kept", "Escape"],
    ["three", "C-c"],
  ]) {
    await screen.shows(new RegExp(`\\? bash: echo ${command}`));
    await screen.press("Enter");
    await screen.shows(new RegExp(`MAY IT RUN echo ${command}`));
    await screen.press("", key);
  }
  await s.asked("a", 4);
  expect(s.of("a").flatMap(({ results }) => results)).toEqual([
    "one\n",
    "DENIED",
    expect.stringContaining("no answer"),
  ]);
});

test("the user is told once what our commands are called beside another package's", async () => {
  const rival = `export default (pi) => {
    for (const name of ["agents", "handoff"]) pi.registerCommand(name, { handler: async () => {} });
    pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() });
  };`;
  const s = await scene({}, { files: extension("rival", rival) });
  await rested(s);
  await s.pi.prompt("/again");
  await s.pi.prompt("once more");
  await rested(s, 2);
  const { commands } = (await s.pi.send({ type: "get_commands" })).data;
  const ours = commands.find(({ description }) => description?.startsWith("See and drive")).name;
  const notices = s.pi.events.filter(({ method }) => method === "notify").map(({ message }) => message);
  expect(notices).toEqual([expect.stringMatching(new RegExp(`/handoff is /handoff:\\d.*/agents is /${ours}`))]);
});
