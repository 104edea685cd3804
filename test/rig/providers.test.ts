import { expect, onTestFinished, test } from "vitest";
import { anthropic } from "../../rig/providers/anthropic.ts";
import { startEndpoint } from "../../rig/providers/endpoint.ts";
import { gemini } from "../../rig/providers/gemini.ts";
import { responses } from "../../rig/providers/responses.ts";
import { MODELS, bash, calls, range, scene, tokens } from "../../rig/providers/scene.ts";
import { rested } from "../../rig/talk.ts";

test.each(Object.values(MODELS))("on %s bare pi runs a tool, reads the cache and shows the bill", async (model) => {
  const root = [calls(bash("echo hello")), "done"];
  const s = await scene(model, { root }, { packages: [], prompt: `ROOT ${tokens(5000)}` });
  await rested(s);
  const [first, second] = s.of("root");
  expect(second).toMatchObject({ turn: 1, results: ["hello\n"] });
  expect([first.usage.read, second.usage.read]).toEqual([0, first.usage.total]);
  expect(await s.cost()).toBeCloseTo(s.model.spent(), 6);
  expect(second.transport).toBe(model === MODELS.codex ? "websocket" : "sse");
});

const user = { role: "user", content: "hi" };
const marked = { type: "text", text: "x", cache_control: { type: "ephemeral" } };
const said = (block) => ({ messages: [user, { role: "assistant", content: [block] }, user] });
const asks = { role: "user", parts: [{ text: "hi" }] };
const called = { role: "model", parts: [{ functionCall: { name: "f" } }] };
const openai = responses({ isCodex: false });

test.each([
  ["needs one tool_result", anthropic, said({ type: "tool_use", id: "t", name: "f", input: {} })],
  ["invalid signature", anthropic, said({ type: "thinking", thinking: "x", signature: "forged" })],
  ["more than 4", anthropic, { messages: [{ role: "user", content: range(5).map(() => marked) }] }],
  ["no output", openai, { input: [user, { type: "function_call", call_id: "c" }] }],
  ["cannot be verified", openai, { input: [user, { type: "reasoning", id: "rs", encrypted_content: "x" }] }],
  ["must be closed", openai, { input: [user], tools: [{ name: "f", strict: true, parameters: { type: "object" } }] }],
  ["differ in number", gemini, { contents: [asks, called, asks] }],
  ["thought_signature", gemini, { contents: [asks, called, { role: "user", parts: [{ functionResponse: {} }] }] }],
])("an endpoint refuses a request with: %s", async (why, format, body) => {
  const endpoint = await startEndpoint("openai", format, () => "ok");
  onTestFinished(endpoint.close);
  const request = { method: "POST", body: JSON.stringify({ model: "m", ...body }) };
  const response = await fetch(`${endpoint.url}/models/gemini-3:stream`, request);
  expect(response.status).toBe(400);
  expect(await response.text()).toContain(why);
});
