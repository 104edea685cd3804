// Starting, stopping, limiting and resuming agents by command.
import { expect, test } from "vitest";
import { bash, calls, count, create, gate, scene, until, wait } from "../../rig/scene.ts";

const RELOADS = `export default (pi) => pi.registerCommand("again", { handler: (_, ctx) => ctx.reload() });`;
const files = { ".pi/agent/extensions/again.ts": RELOADS };

const notices = (s) => s.pi.events.filter(({ method }) => method === "notify").map(({ message }) => message);

async function answerTo(s, command) {
  const before = notices(s).length;
  await s.pi.prompt(command);
  return until(`the answer to ${command}`, () => notices(s)[before]);
}

test("the result of /agents run is the user's, across a reload, until the main conversation takes the agent up", async () => {
  const answer = gate();
  const s = await scene(
    { a: [answer.hold("FOUND-IT"), "FOUND-MORE"], root: [calls(["message_agent", { id: "scout", message: "more" }])] },
    { start: false, files },
  );
  s.launch();
  expect(await answerTo(s, "/agents run scout TASK-a")).toBe("Started scout: TASK-a");
  await s.pi.prompt("/again");
  answer.open();
  await until("the answer", () => notices(s).includes("FOUND-IT"));
  await s.quiet();
  expect(s.model.requests).toHaveLength(1);

  await s.pi.prompt("ROOT go");
  await s.told("FOUND-MORE");
  expect([count(s.heard(), "FOUND-IT"), notices(s).includes("FOUND-MORE")]).toEqual([1, false]);
});

test("the user's result adds no request to a main conversation that is just answering", async () => {
  const reply = gate();
  const s = await scene({ root: [reply.hold("REPLY")] });
  await s.asked("root");
  await s.pi.prompt("/agents run scout TASK-a");
  await until("the answer", () => notices(s).includes("RESULT-a."));
  reply.open();
  await until("the run to end", () => s.pi.events.some(({ type }) => type === "agent_settled"));
  expect(s.of("root")).toHaveLength(1);
  await s.pi.prompt("And now?");
  await s.told("RESULT-a.");
});

test("/agents stop stops one agent with its own, or all", async () => {
  const s = await scene({
    root: [calls(create("a", { spawning: true }), create("b"), create("run tests", { prompt: "TASK-c" }))],
    a: [calls(create("deep")), calls(wait("deep"))],
    "*": [calls(bash("sleep 418"))],
  });
  await until("the commands", () => s.running("sleep 418").length >= 3 && s.children().length === 5);
  expect(await answerTo(s, "/agents run tests")).toMatch(/run tests \(agent-3\) · running/);
  expect(await answerTo(s, "/agents stop nobody")).toMatch(/no agent "nobody"/);
  expect(await answerTo(s, "/agents stop a")).toBe("Stopped 2 agents: a, deep.");
  expect(await answerTo(s, "/agents stop a")).toBe("a has already ended.");
  expect(await answerTo(s, "/agents STOP")).toBe("Stopped 2 agents: b, run tests.");
  await until("the commands to end", () => s.running("sleep 418").length === 0);
  await s.told('name="b" status="stopped"');
  expect(await answerTo(s, "/agents stop")).toContain("Nothing to stop");
  expect(await answerTo(s, "/agents stpo")).toMatch(/also takes: run, stop/);
  expect(await answerTo(s, "/agents help")).toMatch(/\/agents run <preset> <task>[^]*\/agents limit[^]*@preset task/);
});

test("/agents limit shows who set each limit, and a change lasts as long as the session", async () => {
  const s = await scene(
    { "*": { hang: true } },
    { files, settings: { agentTree: { maxCalls: 7 } }, env: { TEAM_MAX_BUDGET: "2" } },
  );
  await s.asked("root");
  expect(await answerTo(s, "/agents limit")).toMatch(
    /maxDepth +10 +default\nmaxCalls +7 +0 +agentTree.maxCalls\n.*\nmaxBudget +\$2.00 +\$0.00 +TEAM_MAX_BUDGET/,
  );
  expect(await answerTo(s, "/agents limit maxRuning 2")).toMatch(/"maxRuning" is not a limit.*maxRunning/);
  expect(await answerTo(s, "/agents limit maxRunning 0")).toMatch(/1 or more, but is 0/);
  expect(await answerTo(s, "/agents limit maxRunning none")).toMatch(/1 or more/);
  expect(await answerTo(s, "/agents limit team_max_budget $4")).toMatch(/maxBudget is now \$4.00/);
  expect(await answerTo(s, "/agents limit maxBudget none")).toMatch(/maxBudget is now none/);
  expect(await answerTo(s, "/agents limit maxBudget default")).toMatch(/maxBudget is now \$2.00/);

  await answerTo(s, "/agents limit providerLimits.rig 1");
  await answerTo(s, "/agents limit maxCalls 2");
  await s.pi.prompt("/again");
  for (const name of ["a", "b"]) await answerTo(s, `/agents run scout TASK-${name}`);
  expect(await answerTo(s, "/agents run scout TASK-c")).toContain("2 agent calls (/agents limit maxCalls)");
  await s.asked("a");
  await s.quiet();
  expect(s.of("b")).toHaveLength(0);
  await answerTo(s, "/agents limit providerLimits.rig 2");
  await s.asked("b");

  await s.pi.stop();
  s.launch({ args: ["--mode", "rpc", "-c"] });
  expect(await answerTo(s, "/agents limit maxCalls")).toMatch(/maxCalls +2 +2 +this session/);
  await s.pi.send({ type: "new_session" });
  expect(await answerTo(s, "/agents limit maxCalls")).toMatch(/maxCalls +7 +0 +agentTree/);
});

test("a handoff by the model keeps the session's limits", async () => {
  const s = await scene({ root: [calls(["handoff", { prompt: "ROOT again" }])] }, { start: false });
  s.launch();
  await answerTo(s, "/agents limit maxBudget 3");
  await s.pi.prompt("ROOT go");
  await s.asked("root", 2);
  expect(await answerTo(s, "/agents limit maxBudget")).toMatch(/\$3.00 .*this session/);
});

test("after a cap is raised, /agents resume continues a whole tree, and each result reaches its parent once", async () => {
  const s = await scene(
    {
      root: [calls(create("boss", { spawning: true, budget: 50 }), create("next", { after: ["boss"] }))],
      boss: [calls(create("quick"), create("slow")), calls(wait("quick", "slow")), calls(wait("quick", "slow"))],
      slow: (request) =>
        request.heard.includes("raised it") ? undefined : calls(bash(`sleep 0.2; echo ${request.turn}`)),
    },
    { settings: { agentTree: { maxBudget: 0.2 } } },
  );
  await s.told('name="next" status="stopped"');
  await s.quiet();
  expect(await answerTo(s, "/agents resume")).toMatch(/Nothing to resume.*\n.*\/agents limit maxBudget/);
  expect(await answerTo(s, "/agents limit maxBudget 5")).toContain("continues 3 stopped agents");
  expect(await answerTo(s, "/agents resume")).toBe("Resumed 3 agents.");
  await s.told("RESULT-next.");
  await s.quiet();
  const heardBy = (who, from) => count(s.of(who).at(-1).heard, `RESULT-${from}.`);
  expect([heardBy("boss", "quick"), heardBy("boss", "slow"), heardBy("next", "boss")]).toEqual([1, 1, 1]);
  expect([heardBy("root", "slow"), heardBy("root", "boss"), heardBy("root", "next")]).toEqual([0, 0, 1]);
  expect(await answerTo(s, "/agents resume")).toContain("Nothing to resume");
});

test("a raised cap does not continue an agent that its own budget or a person stopped", async () => {
  const s = await scene({
    root: [calls(create("poor", { budget: 0.03 }), create("b"))],
    poor: (request) => calls(bash(`echo ${request.turn}`)),
    b: { hang: true },
  });
  await s.told('name="poor" status="stopped"');
  await answerTo(s, "/agents stop b");
  await answerTo(s, "/agents limit maxBudget 5");
  expect(await answerTo(s, "/agents resume")).toMatch(/^Nothing to resume.\nStill stopped: poor\. .*more dollars/);
});
