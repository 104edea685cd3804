/** `pi-supervisor-tree/otel`, which the extension uses too. */
import type { Attributes, Context, ContextManager, Span, SpanStatusCode, TracerProvider } from "@opentelemetry/api";
import { type Agent, type Outcome, type Usage, addUsage } from "../domain.ts";
import type { AgentEvent } from "../supervisor/events.ts";
import { splitModelName } from "../format.ts";
import { CORES } from "../supervisor/core-of.ts";
import type { Supervisor } from "../supervisor/supervisor.ts";
import { lineage } from "../supervisor/tree.ts";

/**
 * The global that all 1.x copies of `@opentelemetry/api` share. pi gives each package its own modules, so an import
 * would not find the copy that set up tracing. Reading the global also loads nothing when tracing is off.
 */
const REGISTRY = Symbol.for("opentelemetry.js.api.1");
const SPAN_KEY = Symbol.for("OpenTelemetry Context Key SPAN");
// oxlint-disable-next-line typescript/no-unsafe-enum-assignment -- naming the member would load the API
const STATUS_ERROR: SpanStatusCode.ERROR = 2;

/** The names that the GenAI conventions prescribe, where they differ from pi's. */
const PROVIDER_NAMES = new Map([
  ["amazon-bedrock", "aws.bedrock"],
  ["azure", "azure.ai.openai"],
  ["google", "gcp.gemini"],
  ["google-vertex", "gcp.vertex_ai"],
  ["mistral", "mistral_ai"],
  ["openai-codex", "openai"],
  ["xai", "x_ai"],
]);

function providerNameOf(model = ""): string | undefined {
  const [provider, id] = splitModelName(model);
  return id ? (PROVIDER_NAMES.get(provider) ?? provider) : undefined;
}

interface Registry {
  trace?: TracerProvider;
  context?: ContextManager;
}

interface Trace {
  span: Span;
  /** The context that the spans of the agent's children start in. */
  context: Context;
  before: Pick<Agent, "own" | "total">;
}

const contextOf = (values: [symbol, unknown][]): Context => ({
  getValue: (key) => values.findLast(([known]) => known === key)?.[1],
  setValue: (key, value) => contextOf([...values, [key, value]]),
  deleteValue: (key) => contextOf(values.filter(([known]) => known !== key)),
});

/**
 * While a tracer provider is registered, each period of an agent's work is a span under its parent's. No span holds a
 * prompt, an output or an error's text. Returns the function that stops tracing.
 */
export function traceAgents<Config>(traced: Pick<Supervisor<Config>, "subscribe">): () => void {
  const supervisor = (CORES.get(traced) ?? traced) as Supervisor<Config>;
  const open = new Map<Agent, Trace>();

  function begin(agent: Agent, { trace, context }: Registry): void {
    if (!trace) return;
    const above = lineage(agent).flatMap((ancestor) => open.get(ancestor)?.context ?? []);
    const outer = above[0] ?? context?.active() ?? contextOf([]);
    const attributes = {
      "gen_ai.operation.name": "invoke_agent",
      "gen_ai.agent.id": agent.id,
      "gen_ai.agent.name": agent.name,
      "gen_ai.provider.name": providerNameOf(agent.model),
      "gen_ai.request.model": agent.model,
      "agent_tree.depth": agent.depth,
    };
    const span = trace.getTracer("pi-supervisor-tree").startSpan(`invoke_agent ${agent.name}`, { attributes }, outer);
    open.set(agent, { span, context: outer.setValue(SPAN_KEY, span), before: { own: agent.own, total: agent.total } });
  }

  function end(agent: Agent, status: string, { reason, errorType }: Partial<Outcome> = {}): void {
    const trace = open.get(agent);
    if (!trace) return;
    open.delete(agent);
    const { span, before } = trace;
    span.setAttributes({
      ...usageAttributes(addUsage(agent.own, before.own, -1)),
      "agent_tree.total_cost": agent.total.cost - before.total.cost,
      "agent_tree.status": status,
      "agent_tree.reason": reason,
    });
    if (status === "failed") span.setStatus({ code: STATUS_ERROR }).setAttribute("error.type", errorType ?? "_OTHER");
    span.end();
  }

  function observe(event: AgentEvent<Config>): void {
    const registry = (globalThis as { [REGISTRY]?: Registry })[REGISTRY];
    const agent = registry && supervisor.tree.get(event.id);
    if (!agent) return;
    if (event.type === "settled") end(agent, event.outcome.status, event.outcome);
    else if (event.type === "status" && event.status === "paused") end(agent, "paused");
    else if (event.type === "restarted") open.get(agent)?.span.addEvent("restart", { model: event.model });
    else if (["spawned", "reopened", "status"].includes(event.type) && !open.has(agent)) begin(agent, registry);
  }

  const unsubscribe = supervisor.subscribe(observe);
  return () => {
    unsubscribe();
    for (const agent of open.keys()) end(agent, agent.status);
  };
}

const usageAttributes = ({ input, output, cacheRead, cacheWrite, cost, unpriced }: Usage): Attributes => ({
  // The GenAI conventions count cached tokens as input.
  "gen_ai.usage.input_tokens": input + cacheRead + cacheWrite,
  "gen_ai.usage.output_tokens": output,
  "gen_ai.usage.cache_read.input_tokens": cacheRead,
  "gen_ai.usage.cache_creation.input_tokens": cacheWrite,
  "agent_tree.cost": cost,
  "agent_tree.unpriced": unpriced,
});
