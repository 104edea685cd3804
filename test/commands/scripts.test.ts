// Commands and agents' reports under `pi -p` and in JSON mode.
import { expect, test } from "vitest";
import { bash, calls, count, create, scene, wait } from "../../rig/scene.ts";

const ESCAPES = "\u001B]0;TITLE\u0007\u001B[31m";
const ASKS = `export default (pi) => pi.on("tool_call", async ({ toolName }, { ui }) => {
  if (toolName === "bash" && !(await ui.confirm("MAY-IT", "run?"))) return { block: true, reason: "no" };
});`;

async function script(s, ...args) {
  const pi = s.launch({ args });
  return { code: await pi.finished, stdout: pi.stdout, stderr: pi.stderr };
}

test("/agents run prints only the whole answer, also in a session that has a reply already", async () => {
  const long = "word ".repeat(40_000).trim();
  const s = await scene({ root: ["OLD-REPLY"], a: [ESCAPES + long] }, { start: false });
  await script(s, "-p", "ROOT go");
  expect(await script(s, "-c", "-p", "/agents run scout mini TASK-a")).toEqual({
    code: 0,
    stdout: `${long}\n`,
    stderr: "",
  });
  expect(s.model.requests.map(({ who, model }) => [who, model])).toEqual([
    ["root", "main"],
    ["a", "mini"],
  ]);
  expect(s.of("a")[0].tools).not.toContain("write");
});

test("piped input and files join the task, hide no command, and are not read for options", async () => {
  const s = await scene({}, { start: false, files: { "project/notes.txt": "FROM-FILE" } });
  const piped = s.launch({ args: ["-p", "@notes.txt", "/agents run scout TASK-a"], input: "+ THE-DIFF --fork\n" });
  expect([await piped.finished, piped.stdout, piped.stderr]).toEqual([0, "RESULT-a.\n", ""]);
  expect(s.of("a")[0].task).toMatch(/TASK-a\n\n\+ THE-DIFF --fork[^]*FROM-FILE/);
  const alone = s.launch({ args: ["-p", "/agents run scout", "/agents run nobody x"], input: "TASK-b --worktree" });
  expect([await alone.finished, alone.stdout, s.model.requests.length]).toEqual([1, "RESULT-b.\n", 2]);
  expect((await script(s, "-p", "/agents", "ROOT explain /agents")).stdout).toMatch(/^No agents.*\nok\n$/);
});

test("a run that is told to quit names the command that finishes it", async () => {
  const s = await scene({ a: [{ hang: true }] }, { start: false });
  const pi = s.launch({ args: ["-p", "/agents run scout TASK-a"] });
  await s.asked("a");
  pi.child.kill("SIGTERM");
  expect([await pi.finished, pi.stdout]).toEqual([143, ""]);
  const [, session] = /^Paused.*: scout\. To go on: pi --session (\S+) -p "\/agents resume"\n$/.exec(pi.stderr)!;
  expect(await script(s, "--session", session, "-p", "/agents resume")).toMatchObject({
    code: 0,
    stdout: "RESULT-a.\n",
  });
});

test("a later prompt gets the result once, and commands answer on stdout", async () => {
  const s = await scene({}, { start: false });
  const { stdout, code } = await script(s, "-p", "/agents run scout TASK-a", "/agents", "ROOT go", "/agent-stat");
  expect(stdout).toMatch(/^RESULT-a\.\nAgents[^]*scout \(agent-1\) · done[^]*Costs[^]*\nok\n$/);
  expect([code, s.of("root").length, count(s.heard(), "RESULT-a.")]).toEqual([0, 1, 1]);
});

test("an agent that is not done exits with 1 and says why, and a raised cap lets a later run finish it", async () => {
  const s = await scene(
    {
      a: { status: 400, text: "THE-CAUSE" },
      b: (request) => (request.turn < 3 ? { text: `SO-${ESCAPES}FAR`, ...calls(bash("true")) } : undefined),
    },
    { start: false, settings: { agentTree: { maxBudget: 0.03 } } },
  );
  const failed = await script(s, "-p", "ROOT go", "/agents run worker TASK-a", "/agents run worker TASK-b");
  expect([failed.code, failed.stdout]).toEqual([1, "ok\n"]);
  expect(failed.stderr).toMatch(/^worker failed: 400 THE-CAUSE\nworker-2 stopped: .*agentTree\.maxBudget[^]*SO-FAR/);
  expect(failed.stderr).not.toContain("message_agent");
  const resumed = await script(s, "-c", "-p", "/agents limit maxBudget 1", "/agents resume");
  expect([resumed.code, resumed.stdout.split("\n").slice(1)]).toEqual([0, ["RESULT-b.", ""]]);
});

test.for([
  ["/agents run auditor TASK-a", /no preset "auditor".*scout/],
  ["/agents run scout", /scout needs a task/],
  ["/agents run scout --worktre TASK-a", /no option --worktre/],
  ["/agents run worker sonnet --worktree TASK-a", /"sonnet" stands before an option.*--model sonnet/],
  ["/agents limit maxBudget lots", /maxBudget must be a number above 0, but is "lots"/],
] as const)("%s exits with 1, and nothing after it runs", async ([command, cause]) => {
  const s = await scene({}, { start: false });
  const { code, stdout, stderr } = await script(s, "-p", command, "/agents run scout TASK-b", "ROOT go");
  expect([code, stdout, s.model.requests.length]).toEqual([1, "", 0]);
  expect(stderr).toMatch(cause);
});

test("any run reports failed and stopped agents and refused approvals on stderr, at any depth", async () => {
  const s = await scene(
    {
      root: [
        calls(create("a", { spawning: true }), create("slow", { timeout: 0.5 }), create("asker"), create("fine")),
        calls(wait("a", "slow", "asker", "fine")),
      ],
      a: [calls(create("deep")), calls(wait("deep"))],
      deep: { status: 400, text: "THE-CAUSE" },
      slow: { hang: true },
      asker: [calls(bash("true"))],
    },
    { start: false, files: { ".pi/agent/extensions/ask.ts": ASKS } },
  );
  const { code, stdout, stderr } = await script(s, "-p", "ROOT go");
  expect([code, stdout]).toEqual([0, "ok\n"]);
  expect(stderr.trim().split("\n").toSorted()).toEqual([
    "  Refused, as no person could be asked: MAY-IT run?",
    "a/deep failed: 400 THE-CAUSE",
    "asker is done.",
    "slow stopped: out of time",
  ]);
});

test("JSON mode carries the agents' events and commands' answers, and every line stays JSON", async () => {
  const long = "word ".repeat(2000).trim();
  const s = await scene(
    { root: [calls(create("b")), calls(wait("b"))], a: [calls(bash("echo hi")), long], b: { status: 400, text: "NO" } },
    { start: false },
  );
  const { code, stdout } = await script(s, "--mode", "json", "/agents run worker TASK-a", "ROOT go");
  const records = stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  const events = records.filter(({ type }) => type === "agent_tree_event");
  const ends = events.filter(({ event }) => event === "spawned" || event === "settled");
  expect([code, records[0].type]).toEqual([0, "session"]);
  expect(ends.map(({ event, agent }) => `${event} ${agent.name} ${agent.status}`)).toEqual([
    "spawned worker queued",
    "settled worker done",
    "spawned b queued",
    "settled b failed",
  ]);
  expect(ends[1].agent.result.output).toBe(long);
  expect(events.some(({ agent }) => agent.activity?.includes("echo hi"))).toBe(true);
  expect(records).toContainEqual({ type: "agent_tree_answer", text: long });
});
