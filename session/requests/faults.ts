/** What a provider's error means for an agent. */
import { type AssistantMessage, isRetryableAssistantError } from "@earendil-works/pi-ai";
import type { Exit } from "../../domain.ts";
import type { Refusal } from "../../supervisor/runner.ts";
import { providerErrorIn } from "./provider-error.ts";

/** What was seen of a failed response, beside the text that pi made of it. */
export interface Evidence {
  status?: number;
  headers?: Record<string, string>;
  /** The error event of a stream, as JSON. pi's text may keep only its message. */
  event?: string;
}

/** A `window` is an allowance that refills: a rate limit if the provider says when, and otherwise a spent quota. */
type Kind = Refusal["kind"] | "window" | "transient" | "fatal";

interface Rule {
  status?: RegExp;
  text?: RegExp;
  kind: Kind;
}

/** The first row that matches decides. pi leaves the status out of some errors, so most rows go by text alone. */
const RULES: Rule[] = [
  // Gemini words every limit as "quota" and "billing", and suggests a retry in seconds even when the daily quota is
  // spent.
  { status: /429/, text: /quotaId\W+\w*PerDay|\blimit: 0\b/, kind: "quota" },
  { status: /429/, text: /PerMinute|per_minute/, kind: "rate_limit" },
  // OpenAI and Groq: one request is larger than the allowance of a whole minute.
  { status: /413|429/, text: /request too large for/i, kind: "quota" },
  // OpenAI, and the many that copy its format.
  { text: /insufficient_quota|billing_hard_limit|billing_not_active/, kind: "quota" },
  // Anthropic sends most of these with the status 400.
  {
    text: /credit balance|specified (?:workspace )?API usage limits|extra usage|usage credits are required/i,
    kind: "quota",
  },
  // Codex and other ChatGPT sign-ins. pi calls any 429 a "usage limit", but names the plan or a time only for a real one.
  { text: /usage_not_included/, kind: "quota" },
  { text: /usage_limit_(?:reached|exceeded)|usage limit (?:has been reached|\()/i, kind: "window" },
  // Google's AI Ultra plan, OpenCode and Z.ai.
  {
    text: /reached (?:your monthly|today's)|allowance reached|not available on the Google AI Ultra plan/i,
    kind: "window",
  },
  { text: /UsageLimitError|monthly usage limit|"code"\W+1308\b/i, kind: "window" },
  // Daily allowances of Groq, OpenRouter, Cerebras and Bedrock.
  { text: /(?:tokens|requests|models)[ -]per[ -]day/i, kind: "window" },
  // OpenRouter, DeepSeek, Copilot, xAI, Moonshot and LiteLLM.
  { status: /402/, kind: "quota" },
  {
    text: /insufficient (?:balance|credits)|available (?:balance|credits)|spending limit|key limit exceeded/i,
    kind: "quota",
  },
  { text: /exceeded_current_quota|budget has been exceeded|out of budget/i, kind: "quota" },
  { status: /429/, kind: "rate_limit" },
  // Status decides before pi's rules, which go by wording: pi would retry a 400 that says "timeout", and not a 507.
  { status: /408|5\d\d/, kind: "transient" },
  { status: /4\d\d/, kind: "fatal" },
  // From here on the error came inside a stream, or from Bedrock.
  { text: /rate.?limit|too many requests|^throttling error|slow_down|RESOURCE_EXHAUSTED/i, kind: "rate_limit" },
];

/** `429 …`, `OpenAI API error (429): …`, or Google's `{"error":{"code":429,…`, which may be JSON inside JSON. */
const STATUS = /^\W*([45]\d\d)\b|^[^(\n]{0,60}\(([45]\d\d)\)|"code\\*": ?([45]\d\d)\b/;

/** "try again in 9m38.016s", "retry after 20 seconds", "Try again in ~43 min", `"retryDelay": "47s"`. */
const STATED_WAIT =
  /(?:(?:try again|retry|resets) (?:in|after) ~?|retryDelay\W{1,9})((?:\d[\d.]{0,16} ?[a-z]{1,12} ?){1,4})/i;
const UNIT_MS: [RegExp, number][] = [
  [/^(?:ms|milli)/, 1],
  [/^s/, 1000],
  [/^m/, 60_000],
  [/^h/, 3_600_000],
  [/^d/, 86_400_000],
];

export function statusIn(text: string): number | undefined {
  const status = STATUS.exec(text)?.slice(1).find(Boolean);
  return status ? Number(status) : undefined;
}

function kindOf(text: string, status: number | undefined): Kind | undefined {
  return RULES.find((rule) => (rule.status?.test(String(status)) ?? true) && (rule.text?.test(text) ?? true))?.kind;
}

/** The error as a rate limit or a spent quota, if it is either. */
export function refusalOf(cause: string, evidence: Evidence = {}): Refusal | undefined {
  const { status = statusIn(cause), headers = {}, event = "" } = evidence;
  const text = `${cause}\n${event}`;
  const kind = kindOf(text, status);
  const retryAfterMs = waitInHeaders(headers) ?? waitInText(text);
  const said = { cause, providerError: providerErrorIn(cause) };
  if (kind === "quota" || (kind === "window" && retryAfterMs === undefined)) return { kind: "quota", ...said };
  // A server that is down and sends Retry-After is waited for like a rate limit.
  const isAway = kind === "transient" && waitInHeaders(headers) !== undefined;
  const isLimit = kind === "rate_limit" || kind === "window" || isAway;
  return isLimit ? { kind: "rate_limit", ...said, retryAfterMs } : undefined;
}

/** The exit of a run whose last reply is an error, once pi's own retries are over. */
export function exitForError(reply: AssistantMessage): Exit {
  const cause = reply.errorMessage ?? "";
  const status = statusIn(cause);
  const kind = kindOf(cause, status) ?? (isRetryableAssistantError(reply) ? "transient" : "fatal");
  return {
    kind: kind === "fatal" ? "fatal" : "transient",
    cause,
    errorType: String(status ?? "provider_error"),
    providerError: providerErrorIn(cause),
  };
}

const asWait = (ms: number): number | undefined => (Number.isFinite(ms) ? Math.max(0, ms) : undefined);

function waitInHeaders({ "retry-after-ms": ms, "retry-after": after }: Record<string, string>): number | undefined {
  if (ms) return asWait(Number(ms));
  return after ? (asWait(Number(after) * 1000) ?? asWait(Date.parse(after) - Date.now())) : undefined;
}

function waitInText(text: string): number | undefined {
  const [, field, seconds] = /"resets_(in_seconds|at)": ?(\d+)/.exec(text) ?? [];
  if (field) return asWait(Number(seconds) * 1000 - (field === "at" ? Date.now() : 0));
  const stated = STATED_WAIT.exec(text)?.[1]?.toLowerCase();
  if (!stated) return undefined;
  let ms = 0;
  for (const [, count, unit = ""] of stated.matchAll(/([\d.]+) ?([a-z]+)/g)) {
    ms += Number(count) * (UNIT_MS.find(([name]) => name.test(unit))?.[1] ?? NaN);
  }
  return asWait(ms);
}
