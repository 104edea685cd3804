import { AsyncLocalStorage } from "node:async_hooks";
import { type Context, type ContextManager, ROOT_CONTEXT, SpanStatusCode, context, trace } from "@opentelemetry/api";
import { BasicTracerProvider, InMemorySpanExporter, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-base";
import { expect, onTestFinished, test } from "vitest";
import { traceAgents } from "../../host/telemetry.ts";
import { Supervisor, defineRunner } from "../../supervisor/index.ts";

const USAGE = { input: 10, output: 5, cacheRead: 3, cacheWrite: 2, cost: 0.25 };

function startTracing() {
  const exporter = new InMemorySpanExporter();
  trace.setGlobalTracerProvider(new BasicTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }));
  onTestFinished(() => trace.disable());
  return () => exporter.getFinishedSpans();
}

function tracedSupervisor() {
  const supervisor: Supervisor = new Supervisor({
    runner: defineRunner(async (link) => {
      const { id, name } = link.start;
      link.send({ type: "usage", usage: USAGE });
      if (name === "broken") throw new Error("SECRET cause");
      if (name === "refused") {
        const permit = await link.permit({ prompt: USAGE, reply: USAGE });
        await permit.refused({ kind: "quota", cause: "SECRET cause" });
      }
      if (name === "endless") await new Promise((resolve) => link.signal.addEventListener("abort", resolve));
      if (name === "lead") supervisor.spawn({ name: "broken", prompt: "SECRET task" }, { as: id });
      await supervisor.wait(undefined, { as: id });
      return "SECRET answer";
    }),
  });
  return { supervisor, stop: traceAgents(supervisor) };
}

test("each agent is a span under its parent's, with its own usage and no text", async () => {
  const spans = startTracing();
  const { supervisor } = tracedSupervisor();
  supervisor.spawn({ name: "lead", prompt: "SECRET plan", model: "acme/big" });
  await supervisor.wait();
  const [child, lead] = spans();
  expect(child.parentSpanContext).toEqual(lead.spanContext());
  expect([child.status.code, lead.status.code]).toEqual([SpanStatusCode.ERROR, SpanStatusCode.UNSET]);
  expect(lead.name).toBe("invoke_agent lead");
  expect(lead.attributes).toMatchObject({
    "gen_ai.provider.name": "acme",
    "gen_ai.request.model": "acme/big",
    "gen_ai.usage.input_tokens": 15,
    "gen_ai.usage.output_tokens": 5,
    "agent_tree.cost": 0.25,
    "agent_tree.total_cost": 0.5,
    "agent_tree.status": "done",
  });
  const exported = spans().map(({ name, attributes, events, status }) => ({ name, attributes, events, status }));
  expect(JSON.stringify(exported)).not.toContain("SECRET");
});

test("a span names its provider as the conventions do, and the class of a failure", async () => {
  const spans = startTracing();
  const { supervisor } = tracedSupervisor();
  for (const spec of [{ name: "broken" }, { name: "refused", model: "google/flash" }, { model: "openai-codex/sol" }]) {
    await supervisor.wait([supervisor.spawn({ prompt: "go", ...spec })]);
  }
  expect(spans().map(({ attributes }) => [attributes["gen_ai.provider.name"], attributes["error.type"]])).toEqual([
    [undefined, "_OTHER"],
    ["gcp.gemini", "quota"],
    ["openai", undefined],
  ]);
});

test("a top agent's span is under the active one", async () => {
  const spans = startTracing();
  const storage = new AsyncLocalStorage<Context>();
  const manager = {
    active: () => storage.getStore() ?? ROOT_CONTEXT,
    with: (active: Context, work: (span: unknown) => unknown, _this: unknown, span: unknown) =>
      storage.run(active, work, span),
    disable() {},
  };
  context.setGlobalContextManager(manager as unknown as ContextManager);
  onTestFinished(() => context.disable());
  const { supervisor } = tracedSupervisor();
  const request = trace.getTracer("test").startActiveSpan("request", (span) => {
    supervisor.spawn({ prompt: "go" });
    return span;
  });
  await supervisor.wait();
  expect(spans()[0].parentSpanContext).toEqual(request.spanContext());
});

test("tracing may start late, a continuation counts only its own usage, and no span is left open", async () => {
  const { supervisor, stop } = tracedSupervisor();
  const { id } = supervisor.spawn({ prompt: "go" });
  await supervisor.wait();
  const spans = startTracing();
  await supervisor.message(id, "again");
  await supervisor.wait();
  expect(spans().map(({ attributes }) => attributes["agent_tree.cost"])).toEqual([0.25]);

  supervisor.spawn({ name: "endless", prompt: "go" });
  await supervisor.pause();
  stop();
  expect(spans().map(({ attributes }) => attributes["agent_tree.status"])).toEqual(["done", "paused"]);
});
