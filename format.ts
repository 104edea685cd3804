import { stripVTControlCharacters } from "node:util";
import { type Agent, type FileChange, type Progress, type Usage, type WaitReason, isSettled } from "./domain.ts";

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));

/** Text that is safe to print: no escape sequence, control character or direction override is left in it. */
export const plain = (text: string): string =>
  stripVTControlCharacters(text).replace(/[^\P{Cc}\n\t]|[\u202a-\u202e\u2066-\u2069]/gu, "");

export function oneLine(text: string, maxLength = 200): string {
  const line = plain(text.slice(0, maxLength * 8))
    .replace(/\s+/g, " ")
    .trim();
  return line.length > maxLength ? `${line.slice(0, maxLength - 1).toWellFormed()}…` : line;
}

/** The start of `text`, in at most `maxBytes` of UTF-8. It is a copy, so it keeps no long string alive. */
export function head(text: string, maxBytes: number): string {
  if (Buffer.byteLength(text) <= maxBytes) return text;
  const bytes = new Uint8Array(maxBytes);
  return new TextDecoder().decode(bytes.subarray(0, new TextEncoder().encodeInto(text, bytes).written));
}

export function someOf(items: readonly string[], most = 20): string {
  const more = items.length > most ? ` and ${items.length - most} more` : "";
  return items.slice(0, most).join(", ") + more;
}

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? "" : "s"}`;

export const formatDollars = (dollars: number): string => `$${dollars.toFixed(dollars > 0 && dollars < 0.005 ? 4 : 2)}`;

export function formatCost({ cost, unpriced }: Pick<Usage, "cost" | "unpriced">): string {
  if (!unpriced) return formatDollars(cost);
  return cost > 0 ? `${formatDollars(cost)}+?` : "?";
}

export function formatTokens(tokens: number): string {
  if (tokens < 1000) return String(Math.round(tokens));
  return tokens < 999_500 ? `${Math.round(tokens / 1000)}k` : `${(tokens / 1e6).toFixed(1)}M`;
}

export function formatDuration(ms: number): string {
  const seconds = Math.floor(ms / 1000);
  const pad = (part: number): string => String(Math.floor(part) % 60).padStart(2, "0");
  const minutes = seconds < 3600 ? Math.floor(seconds / 60) : `${Math.floor(seconds / 3600)}:${pad(seconds / 60)}`;
  return `${minutes}:${pad(seconds)}`;
}

export const formatChange = ({ path, added, removed }: FileChange): string => `${oneLine(path)} +${added} −${removed}`;

/** `provider/id`, or nothing for no model. */
export const modelName = (model?: { provider: string; id: string }): string =>
  model ? `${model.provider}/${model.id}` : "";

/** An id may have slashes of its own. */
export function splitModelName(name: string): [provider: string, id: string] {
  const [provider = "", ...id] = name.split("/");
  return [provider, id.join("/")];
}

export const labelOf = ({ id, name }: Pick<Agent, "id" | "name">): string => (name === id ? id : `${name} (${id})`);

/** `migrate/orders`: the names from the top of the tree down. */
export const pathOf = (agent: Agent): string =>
  agent.parent?.parent ? `${pathOf(agent.parent)}/${agent.name}` : agent.name;

const WAIT_REASONS: Record<WaitReason, string> = {
  slot: "for a slot",
  inputs: "for its inputs",
  children: "on its agents",
  answer: "for an answer",
  approval: "for approval",
  restart: "to restart",
  rate_limit: "for a rate limit",
  queue: "in the landing queue",
};

export function formatState({ status, on, result, progress }: Agent): string {
  if (isSettled(status)) return status === "stopped" && result ? `stopped (${result.reason})` : status;
  if (progress.delay) return `queued: ${progress.delay}`;
  if (on === "rate_limit" && progress.rateLimit) {
    return `${status} for the rate limit of ${formatRateLimit(progress.rateLimit)}`;
  }
  return on ? `${status} ${WAIT_REASONS[on]}` : status;
}

/** `anthropic (0:42 left)` */
export function formatRateLimit({ provider, until }: NonNullable<Progress["rateLimit"]>): string {
  const leftMs = until - Date.now();
  const left = leftMs > 0 ? ` (${formatDuration(leftMs + 999)} left)` : "";
  return oneLine(provider, 40) + left;
}

export const spendOf = ({ total, budget }: Agent): string =>
  formatCost(total) + (budget === undefined ? "" : ` of ${formatDollars(budget)}`);

export function agentLine(agent: Agent): string {
  const { group, after } = agent.spec;
  return [
    labelOf(agent),
    formatState(agent),
    spendOf(agent),
    group && `group ${group}`,
    after && `after ${someOf(after, 5)}`,
  ]
    .filter(Boolean)
    .join(" · ");
}

/** Every descendant, each before its own. */
export const descendantsOf = <Config>(agent: Agent<Config>): Agent<Config>[] =>
  agent.children.flatMap((child) => [child, ...descendantsOf(child)]);

export const treeLine = (agent: Agent, top: Agent): string =>
  "  ".repeat(agent.depth - top.depth - 1) + agentLine(agent);
