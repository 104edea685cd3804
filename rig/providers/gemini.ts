// Gemini's streamGenerateContent, and what that API refuses.
import {
  type Answering,
  type Failure,
  type Format,
  type Line,
  type Reading,
  type Said,
  demand,
  digest,
  keepAlive,
  newId,
} from "./wire.ts";

interface Part {
  text?: string;
  thoughtSignature?: string;
  functionCall?: object;
  functionResponse?: { response: { output?: string; error?: string } };
}

interface Content {
  role: string;
  parts: Part[];
}

interface Body {
  contents: Content[];
  systemInstruction?: Content;
  tools?: { functionDeclarations: { name: string }[] }[];
  generationConfig?: { maxOutputTokens?: number; thinkingConfig?: { thinkingLevel?: string } };
}

const STATUSES: Record<number, string> = { 400: "INVALID_ARGUMENT", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE" };

const failure = (code: number, message = `scripted ${code}`, details?: object[]): Failure => ({
  status: code,
  body: { error: { code, message, status: STATUSES[code] ?? "INTERNAL", details } },
});

const partsWith = (content: Content | undefined, key: keyof Part): Part[] =>
  (content?.parts ?? []).filter((part) => key in part);

function checkContents(contents: Content[], model: string): void {
  demand(contents.at(-1)?.role === "user", "contents: the user must speak last");
  const turnStart = contents.findLastIndex((each) => each.role === "user" && partsWith(each, "text").length > 0);
  for (const [index, content] of contents.entries()) {
    const at = `contents[${index}]`;
    const calls = partsWith(content, "functionCall");
    const responses = partsWith(contents[index + 1], "functionResponse");
    demand(content.parts.length > 0, `${at}: no parts`);
    demand(calls.length === responses.length, `${at}: calls and responses differ in number`);
    demand(calls.length === 0 || contents[index - 1]?.role === "user", `${at}: a call must follow a user turn`);
    for (const { thoughtSignature } of partsWith(content, "thoughtSignature")) {
      demand(thoughtSignature === digest(model), `${at}: corrupted thought signature`);
    }
    // From Gemini 3 on, the first call of each step of the current turn must carry its signature.
    if (calls[0] && index > turnStart && !model.startsWith("gemini-2")) {
      demand(calls[0].thoughtSignature, `${at}: the call lacks a thought_signature`);
    }
  }
}

const saidIn = ({ role, parts }: Content): Said[] =>
  parts.map(({ text = "", functionResponse: result }) => {
    if (result) return { role: "tool", text: result.response.output ?? result.response.error ?? "" };
    return { role: role === "model" ? "assistant" : "user", text };
  });

function read(body: Body, url: string, line: Line): Reading {
  const model = /models\/([^:]+):/.exec(url)?.[1] ?? "";
  const { contents, systemInstruction, tools = [], generationConfig } = body;
  const names = tools.flatMap(({ functionDeclarations }) => functionDeclarations.map(({ name }) => name));
  for (const name of names) demand(/^[a-z_][\w.:-]{0,63}$/i.test(name), `tools: bad name ${name}`);
  checkContents(contents, model);
  const system = partsWith(systemInstruction, "text").map(({ text = "" }): Said => ({ role: "system", text }));
  return {
    wire: body,
    model,
    tools: names,
    effort: generationConfig?.thinkingConfig?.thinkingLevel?.toLowerCase(),
    maxTokens: generationConfig?.maxOutputTokens,
    talk: [...system, ...contents.flatMap(saidIn)],
    cacheable: { scope: model, blocks: [...system, tools, ...contents] },
    write: (answering) => write(model, line, answering),
  };
}

async function write(model: string, line: Line, answering: Answering): Promise<() => void> {
  const { reply, usage, outputTokens, pieces } = answering;
  const prompt = { promptTokenCount: usage.total, cachedContentTokenCount: usage.read };
  const emit = (parts: Part[], finishReason?: string, usageMetadata: object = prompt): void =>
    line.send({ candidates: [{ content: { role: "model", parts }, finishReason }], usageMetadata });
  await keepAlive(reply, line);
  for await (const text of pieces) emit([{ text }]);
  return () => {
    const calls = (reply.calls ?? []).map(([name, args], index) => ({
      functionCall: { id: newId("call"), name, args },
      ...(index === 0 && { thoughtSignature: digest(model) }),
    }));
    const counts = { ...prompt, candidatesTokenCount: outputTokens, totalTokenCount: usage.total + outputTokens };
    emit(calls, reply.finish === "length" ? "MAX_TOKENS" : (reply.finish ?? "STOP"), counts);
  };
}

/** Google words a limit per minute like a quota that is used up, "billing" and all. Only the details differ. */
const exhausted = (quotaId: string): Failure =>
  failure(429, "Current quota exceeded: see plan and billing details. Please retry in 2s.", [
    { "@type": "type.googleapis.com/google.rpc.QuotaFailure", violations: [{ quotaId }] },
    { "@type": "type.googleapis.com/google.rpc.RetryInfo", retryDelay: "2s" },
  ]);

export const gemini: Format = {
  path: "/v1beta",
  read: (sent, { url = "" }, line) => read(sent as Body, url, line),
  failure,
  overflow: (tokens, limit) =>
    failure(400, `The input token count (${tokens}) exceeds the maximum number of tokens allowed (${limit}).`),
  errors: {
    overloaded: failure(503, "The model is overloaded."),
    rate: exhausted("GenerateContentInputTokensPerModelPerMinute"),
    quota: exhausted("GenerateRequestsPerDayPerProjectPerModel"),
  },
};
