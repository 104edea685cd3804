import { existsSync, readFileSync, readdirSync } from "node:fs";
import { expect, test } from "vitest";
import { calls, create, scene, until, wait } from "../../rig/scene.ts";

const spy = `
import { appendFileSync } from "node:fs";
import { AgentSession } from "@earendil-works/pi-coding-agent";
const log = (line) => appendFileSync("spy.log", line + "\\n");
export default (pi) => {
  log("loaded");
  for (const event of ["before_agent_start", "context", "tool_call", "message_end"]) pi.on(event, () => log(event));
  const { dispose } = AgentSession.prototype;
  AgentSession.prototype.dispose = function () {
    log("ended with " + this.getLastAssistantText());
    dispose.call(this);
  };
};`;

test("the rehearsal runs to its end, and reaches no model, extension or file, and no count", async () => {
  const s = await scene(
    { root: [calls(create("a"), wait()), "ok"], a: ["RESULT-a"] },
    {
      start: false,
      files: { ".pi/agent/extensions/spy.ts": spy },
      settings: { agentTree: { maxCalls: 1, includeExtensions: ["spy"] } },
    },
  );
  const log = () => (existsSync(s.path("spy.log")) ? readFileSync(s.path("spy.log"), "utf8").trim().split("\n") : []);
  s.launch();
  await until("the rehearsal", () => log().length >= 7);
  await s.quiet();
  expect(log()).toEqual(["loaded", ...Array(6).fill("ended with Done.")]);
  expect(s.model.requests).toEqual([]);
  expect(s.pi.events).toEqual([]);
  expect(readdirSync(s.home.agentDir, { recursive: true }).join()).not.toContain(".agents");

  await s.pi.prompt("ROOT go");
  await s.told("RESULT-a");
  expect(s.heard()).toContain('"id":"agent-1"');
  expect(s.heard()).not.toContain("Done.");
});
