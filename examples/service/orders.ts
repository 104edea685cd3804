// A service on the Vercel AI SDK. Each order is an agent with a budget, which may delegate parts to other agents.
// Kill it at any time and start it again with the same folder: what had been finished is not done again.
//
//   MODEL_URL=http://localhost:8080/v1 MODEL=name node orders.ts <folder> <order>...
import { existsSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { APICallError, type ModelMessage, streamText, tool } from "ai";
import { type Link, NO_USAGE, Supervisor, SupervisorError, type Usage, defineRunner } from "pi-supervisor-tree";
import { fileJournal } from "pi-supervisor-tree/journal";
import { z } from "zod";

const [folder = "orders", ...orders] = process.argv.slice(2);
const { MODEL_URL: baseURL, MODEL = "", MODEL_KEY: apiKey, BUDGET = "1" } = process.env;
if (!baseURL) throw new Error("Set MODEL_URL to an OpenAI-compatible endpoint.");
const model = createOpenAICompatible({ name: "models", baseURL, apiKey, includeUsage: true })(MODEL);

const DOLLARS_PER_TOKEN = 10 / 1e6;
const priced = (input = 0, output = 0): Usage => ({
  ...NO_USAGE,
  input,
  output,
  cost: (input + output) * DOLLARS_PER_TOKEN,
});

// The tool has no `execute`: the runner stores a reply before it acts on the calls in it.
const delegate = tool({ description: "Have another agent do a task.", inputSchema: z.object({ task: z.string() }) });

/** The journal holds the tree. What each agent has said is the runner's to keep. */
function transcriptOf({ id, prompt }: Link["start"]): { messages: ModelMessage[]; add(...more: ModelMessage[]): void } {
  const path = join(folder, `${id}.json`);
  const messages = existsSync(path)
    ? (JSON.parse(readFileSync(path, "utf8")) as ModelMessage[])
    : [{ role: "user" as const, content: prompt }];
  return {
    messages,
    add(...more) {
      messages.push(...more);
      writeFileSync(`${path}.draft`, JSON.stringify(messages));
      renameSync(`${path}.draft`, path);
    },
  };
}

async function askModel(link: Link, messages: ModelMessage[]): Promise<ModelMessage[]> {
  const promptTokens = JSON.stringify(messages).length / 4;
  const permit = await link.permit({ prompt: priced(promptTokens), reply: priced(0, 2000) });
  // The supervisor does the retrying, and hears of errors through the stream.
  const reply = streamText({
    model,
    messages,
    tools: { delegate },
    abortSignal: link.signal,
    maxRetries: 0,
    onError() {},
  });
  for await (const part of reply.fullStream) {
    if (part.type === "error") throw part.error;
    permit.alive();
  }
  const { inputTokens, outputTokens } = await reply.usage;
  permit.done(priced(inputTokens, outputTokens));
  return (await reply.response).messages;
}

/** The model can go on after a refusal, such as that of a limit. Any other error ends the run. */
function refusalAsText(error: unknown): string {
  if (error instanceof SupervisorError) return error.message;
  throw error;
}

async function work(link: Link): Promise<string> {
  const transcript = transcriptOf(link.start);
  for (;;) {
    const last = transcript.messages.at(-1);
    if (last?.role !== "assistant") {
      transcript.add(...(await askModel(link, transcript.messages)));
      continue;
    }
    if (typeof last.content === "string") return last.content;
    const calls = last.content.filter((part) => part.type === "tool-call");
    if (calls.length === 0) return last.content.map((part) => (part.type === "text" ? part.text : "")).join("");
    const results = calls.map(async ({ toolCallId, toolName, input }) => {
      const value = await link.call<string>(toolName, { toolCallId, input }).catch(refusalAsText);
      return { type: "tool-result" as const, toolCallId, toolName, output: { type: "text" as const, value } };
    });
    transcript.add({ role: "tool", content: await Promise.all(results) });
  }
}

await using journal = fileJournal(join(folder, "journal.jsonl"));
await using supervisor: Supervisor = new Supervisor({
  runner: defineRunner(work, { restartOn: (error) => APICallError.isInstance(error) && error.isRetryable }),
  journal,
  keepSettled: 1000,
  limits: { maxCalls: Infinity, maxDepth: 4 },
  // After a restart the same call has the same id, so its key finds the agent that already works on it.
  async serve({ id: as }, _name, args, signal, callId) {
    const { task } = (args as { input: { task: string } }).input;
    const { status, cause, output } = await supervisor.spawn({ prompt: task, key: callId }, { as }).wait({ signal });
    return status === "done" ? output : `It ended ${status}: ${cause}`;
  },
});

const agents = orders.map((order) => supervisor.spawn({ prompt: order, key: order, budget: Number(BUDGET) }));
for (const agent of agents) {
  const { status, output, cause, usage } = await agent.wait();
  console.log(`${status} for $${usage.cost.toFixed(2)}: ${status === "done" ? output : cause}`);
}
