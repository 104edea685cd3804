import { contentText } from "@earendil-works/pi-ai";
import {
  type ExtensionAPI,
  type ExtensionContext,
  buildSessionContext,
  convertToLlm,
  serializeConversation,
} from "@earendil-works/pi-coding-agent";
import { modelName, oneLine } from "../format.ts";
import { cheapestRated } from "../models/choose.ts";
import { HANDOFF_WORDING } from "../prompts/handoff.ts";
import type { SessionModels } from "../host/models.ts";

export type Bill = Parameters<ExtensionAPI["appendUsage"]>[0];

/** A deliberately low figure, used only to decide whether a conversation is sure to fit a model. */
const BYTES_PER_TOKEN = 3;

/** Has a model write a new session's first prompt from this one. A request that fails is billed too. */
export async function writePrompt(
  models: SessionModels,
  ctx: ExtensionContext,
  goal: string,
  { signal, onBill }: { signal?: AbortSignal; onBill: (bill: Bill) => void },
): Promise<string> {
  const { messages } = buildSessionContext(ctx.sessionManager.getBranch());
  const conversation = serializeConversation(convertToLlm(messages));
  if (!conversation) throw new Error("There is no conversation to hand off yet.");
  const content = HANDOFF_WORDING.request(conversation, goal);
  const current = modelName(ctx.model);
  const cheapest = models.find(cheapestRated(models.choices()) ?? current);
  const fits = Buffer.byteLength(content) / BYTES_PER_TOKEN < cheapest.contextWindow;
  const model = fits ? cheapest : models.find(current);
  const reply = await models.runtime.completeSimple(
    model,
    { systemPrompt: HANDOFF_WORDING.writer, messages: [{ role: "user", content, timestamp: Date.now() }] },
    { signal, cacheRetention: "none" },
  );
  const { usage, stopReason, errorMessage } = reply;
  if (usage.totalTokens > 0) onBill({ kind: "handoff", provider: model.provider, model: model.id, usage });
  const prompt = contentText(reply.content, "").trim();
  if (stopReason === "stop" && prompt) return prompt;
  const cause = errorMessage ?? (prompt ? "Its reply was cut off." : "Its reply was empty.");
  throw new Error(`${modelName(model)} could not write the prompt, so this session goes on. ${oneLine(cause, 500)}`);
}
