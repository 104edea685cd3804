import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { calls, create, scene, sleep, until, wait } from "../../rig/scene.ts";
import { reported, tell } from "../../rig/talk.ts";

/** A provider whose token refresh lasts until the test lets it end. */
const PROVIDER = `import { appendFileSync, existsSync } from "node:fs";
export default (pi) => pi.registerProvider("login", {
  baseUrl: process.env.MODEL_URL, api: "openai-completions",
  models: [{ id: "own", name: "own", input: ["text"], reasoning: false, contextWindow: 1e6, maxTokens: 999,
    cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 } }],
  oauth: { name: "Login", login() {}, getApiKey: ({ access }) => access, async refreshToken({ refresh }) {
    appendFileSync(process.env.HOME + "/spent", refresh);
    while (!existsSync(process.env.HOME + "/answer")) await new Promise((resolve) => setTimeout(resolve, 20));
    return { access: "new", refresh: "ROTATED", expires: Date.now() + 3_600_000 };
  } },
});`;

test("a subprocess agent that is stopped during an OAuth refresh leaves the user logged in", async () => {
  const inHome = (name: string) => join(s.home.env.HOME, name);
  const saved = () => readFileSync(inHome(".pi/agent/auth.json"), "utf8");
  const s = await scene(
    {
      root: [
        calls(create("a", { runner: "process", model: "login/own" })),
        async () => {
          await until("the refresh", () => existsSync(inHome("spent")));
          return calls(["terminate_agent", { ids: ["a"] }]);
        },
        async () => {
          // Longer than a stopped process is left alive.
          await sleep(2000);
          writeFileSync(inHome("answer"), "");
          return calls(tell("a", "again"));
        },
        calls(wait("a")),
      ],
    },
    {
      start: false,
      files: {
        ".pi/agent/extensions/login.ts": PROVIDER,
        ".pi/agent/auth.json": JSON.stringify({
          login: { type: "oauth", access: "old", refresh: "FIRST", expires: 1 },
        }),
      },
    },
  );
  await s.launch({ env: { MODEL_URL: s.model.url } }).prompt("ROOT go");
  await s.asked("root", 5);
  expect(await reported(s, "a")).toContain('status="done"');
  expect([readFileSync(inHome("spent"), "utf8"), saved()]).toEqual(["FIRST", expect.stringContaining("ROTATED")]);
});
