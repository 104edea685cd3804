// The shapes of these errors follow pi-ai's adapters and public bug reports.
import { expect, test } from "vitest";
import { exitForError, refusalOf } from "../../session/requests/faults.ts";

const gemini = (quotaIds: string[], words = "") => {
  const details = [{ violations: quotaIds.map((quotaId) => ({ quotaId })) }, { retryDelay: "47s" }];
  const error = { code: 429, message: `Quota exceeded: see billing. ${words}`, status: "RESOURCE_EXHAUSTED", details };
  return JSON.stringify({ error: { message: JSON.stringify({ error }, null, 2), code: 429 } });
};
const MINUTE = "GenerateRequestsPerMinutePerProjectPerModel-FreeTier";

test.each([
  ['429 {"type":"error","error":{"type":"rate_limit_error","message":"Over the limit"}}', undefined],
  ["OpenAI API error (429): Rate limit reached on tokens per min (TPM). Please try again in 1.5s. Visit us", 1500],
  ["rate_limit_exceeded: Please try again in 250ms.", 250],
  ["azure API error (429): Please retry after 20 seconds.", 20_000],
  ["429 Rate limit reached on tokens per day (TPD). Please try again in 9m38s. See /settings/billing", 578_000],
  ["You have hit your ChatGPT usage limit (plus plan). Try again in ~43 min.", 2_580_000],
  ["429 You have hit your ChatGPT usage limit.", undefined],
  ["Throttling error: Too many tokens, please wait before trying again.", undefined],
  ["429 Quota exceeded for generate_content_requests_per_minute_per_project", undefined],
  [gemini([MINUTE]), 47_000],
])("%s is a rate limit", (text, retryAfterMs) =>
  expect({ ...refusalOf(text), providerError: undefined }).toEqual({ kind: "rate_limit", cause: text, retryAfterMs }),
);

test.each([
  gemini([MINUTE, "GenerateRequestsPerDayPerProjectPerModel"]),
  gemini([MINUTE], "Metric: requests, limit: 0, model: pro"),
  '400 {"error":{"type":"invalid_request_error","message":"Your credit balance is too low"}}',
  '429 {"error":{"type":"rate_limit_error","message":"Usage credits are required for long context requests."}}',
  'OpenAI API error (429): {"code":"insufficient_quota"}',
  "429 Request too large for gpt on tokens per min (TPM): Limit 30000, Requested 31538.",
  "Codex error: The usage limit has been reached",
  "You have hit your ChatGPT usage limit (plus plan).",
  "402 Insufficient Balance",
  "429 Rate limit exceeded: free-models-per-day",
  "Throttling error: Too many tokens per day, please wait before trying again.",
])("%s is a spent quota", (text) => expect(refusalOf(text)?.kind).toBe("quota"));

test.each([
  ["507 no room", "transient"],
  ["OpenAI API error (529): busy", "transient"],
  ['{"error":{"code":503,"message":"x"}}', "transient"],
  ["Connection error.", "transient"],
  ["OpenAI API error (400): the timeout parameter is wrong", "fatal"],
  ["400 the tool rate_limit has no schema", "fatal"],
  ["401 bad key", "fatal"],
  ["No API key for provider: acme", "fatal"],
])("%s is no refusal, and is %s", (errorMessage, kind) => {
  expect(refusalOf(errorMessage)).toBeUndefined();
  expect(exitForError({ stopReason: "error", errorMessage }).kind).toBe(kind);
});

test("a header or an error event says how long to wait, and nonsense there says nothing", () => {
  const wait = (evidence, text = "429 slow down") => refusalOf(text, evidence)?.retryAfterMs;
  expect(wait({ headers: { "retry-after": "60" } }, "429 try again in 2s")).toBe(60_000);
  expect(wait({ headers: { "retry-after": "60" } }, "503 away")).toBe(60_000);
  expect(wait({ headers: { "retry-after": "1", "retry-after-ms": "900" } })).toBe(900);
  expect(wait({ headers: { "retry-after": new Date(Date.now() + 90_000).toUTCString() } })).toBeGreaterThan(80_000);
  expect(wait({ headers: { "retry-after": "soon" } })).toBeUndefined();
  expect(wait({ event: '{"type":"usage_limit_reached","resets_in_seconds":600}' }, "Codex error: no")).toBe(600_000);
});

test("the message in a provider's JSON body travels beside the cause", () => {
  const body = (status, message) => `${status} ${JSON.stringify({ error: { type: "error", message } })}`;
  const exit = exitForError({ stopReason: "error", errorMessage: body(400, 'no "such" tool') });
  expect(exit.providerError).toEqual({ status: 400, message: 'no "such" tool' });
  expect(refusalOf(body(402, "pay first")).providerError).toEqual({ status: 402, message: "pay first" });
  expect(exitForError({ stopReason: "error", errorMessage: "socket hang up" }).providerError).toBeUndefined();
});
