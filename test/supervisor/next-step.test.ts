import { expect, test } from "vitest";
import { nextStep } from "../../supervisor/next-step.ts";

const AGENT = { held: false, unsettledBelow: 0, progress: {}, currentTask: {} };
const CALM = { run: "none", hasMail: false, isBackingOff: false, blockedOn: [] };

function decide(agent, situation) {
  const step = nextStep({ ...AGENT, ...agent }, { ...CALM, ...situation });
  return step.do === "park" ? (step.on ?? step.status) : step.do === "end" ? `end ${step.exit.kind}` : step.do;
}

const finished = { kind: "finished" };
const handoff = { kind: "handoff" };

// By column: nothing else, mail, held, a child at work, mail and a child, held with a child.
test.each([
  ["has not run", {}, ["work", "work", "work", "work", "work", "work"]],
  ["works", { run: "working" }, ["work", "work", "work", "work", "work", "work"]],
  ["rests", { run: "resting" }, ["work", "work", "idle", "children", "work", "idle"]],
  ["has finished", { lastExit: finished }, ["end finished", "work", "idle", "children", "work", "idle"]],
  ["backs off", { isBackingOff: true }, ["restart", "restart", "restart", "restart", "restart", "restart"]],
  [
    "was handed back",
    { lastExit: handoff },
    ["end handoff", "end handoff", "end handoff", "children", "children", "children"],
  ],
  [
    "was handed back while its run rests",
    { run: "resting", lastExit: handoff },
    ["children", "children", "children", "children", "children", "children"],
  ],
])("an agent that %s", (_, situation, row) => {
  const withMail = { ...situation, hasMail: true };
  expect([
    decide({}, situation),
    decide({}, withMail),
    decide({ held: true }, situation),
    decide({ unsettledBelow: 1 }, situation),
    decide({ unsettledBelow: 1 }, withMail),
    decide({ held: true, unsettledBelow: 1 }, situation),
  ]).toEqual(row);
});

// By column: 0, 1 and 2 tools in progress.
test.each([
  [[], ["work", "work", "work"]],
  [["children"], ["children", "children", "work"]],
  [
    ["children", "answer"],
    ["children", "children", "children"],
  ],
  [
    ["children", "approval"],
    ["approval", "approval", "approval"],
  ],
])("a run blocked on %j keeps its slot only for another tool", (blockedOn, row) => {
  expect([0, 1, 2].map((tools) => decide({ progress: { tools } }, { run: "working", blockedOn }))).toEqual(row);
});

// By column: just spawned, continued by a message, restarted for an earlier step.
test.each([
  [
    ["done", "done"],
    ["work", "work", "work"],
  ],
  [
    ["done", "running"],
    ["inputs", "inputs", "inputs"],
  ],
  [["paused"], ["inputs", "inputs", "inputs"]],
  [
    ["done", "failed"],
    ["end dependency", "work", "end dependency"],
  ],
  [
    ["running", "stopped"],
    ["end dependency", "inputs", "end dependency"],
  ],
])("an agent that runs after %j", (statuses, row) => {
  const sources = statuses.map((status) => ({ name: "step", status }));
  const agents = [{}, { result: {} }, { result: {}, currentTask: { restartedFor: "agent-1" } }];
  expect(agents.map((agent) => decide(agent, { sources }))).toEqual(row);
});

test("a run that its runner has no place for yet holds no slot", () => {
  expect(decide({ progress: { delay: "no worker" } }, { run: "working" })).toBe("slot");
});
