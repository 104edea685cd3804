/** Lays a request out so that agents share as much of a cached prompt as they can. No word of it changes. */
import type { Api } from "@earendil-works/pi-ai";

/** Anthropic refuses a request with more cache marks. */
const MAX_MARKS = 4;
/** The sections of the system prompt that say where one agent works. */
const PLACE_SECTIONS = ["cwd", "worktree"];

export interface Layout {
  split?: (system: string) => string[];
  /** On a fork's first request: words of its task, before which its parent's conversation ends. */
  forkedAt?: string;
}

/**
 * A system prompt in three pieces, the most widely shared first: what all agents are told, the role, and the place.
 * pi has the role before the project's instructions and skills, where it would cost each preset a copy of its own.
 */
export function splitSystemPrompt(system: string, role: string): string[] {
  const framed = `<addendum>\n${role}\n</addendum>`;
  const own = system.includes(framed) ? framed : role;
  if (!system.includes(`\n\n${own}`)) return [system];
  let shared = system.replace(`\n\n${own}`, "");
  const places: string[] = [];
  for (const name of PLACE_SECTIONS) {
    // The last, since the project's instructions may quote one.
    const start = shared.lastIndexOf(`\n\n<${name}>\n`);
    const close = shared.indexOf(`</${name}>`, start);
    if (start < 0 || close < 0) continue;
    const end = close + `</${name}>`.length;
    places.push(shared.slice(start, end).trim());
    shared = shared.slice(0, start) + shared.slice(end);
  }
  return [shared, own, places.join("\n\n")].filter(Boolean);
}

interface Block {
  type?: string;
  text?: string;
  cache_control?: unknown;
}

interface Item {
  role?: string;
  content?: string | Block[];
}

/** The parts of the providers' payloads that hold a prompt. */
interface Payload {
  system?: Block[];
  tools?: Block[];
  messages?: Item[];
  input?: Item[];
  config?: { systemInstruction?: unknown };
}

const blocksOf = ({ content = [] }: Item): Block[] =>
  typeof content === "string" ? [{ type: "text", text: content }] : content;

/** Anthropic caches only up to a marked block, so each piece but the place gets a mark, and so does a fork's past. */
function forAnthropic({ system, tools = [], messages = [] }: Payload, { split, forkedAt }: Layout): void {
  const prompt = Array.isArray(system) ? system.at(-1) : undefined;
  const mark = prompt?.cache_control;
  if (!system || !prompt?.text || !mark) return;
  const pieces = split?.(prompt.text) ?? [prompt.text];
  system.splice(
    -1,
    1,
    ...pieces.map((text, index) => ({ type: "text", text, ...(index < 2 && { cache_control: mark }) })),
  );

  const isTask = (message: Item): boolean => blocksOf(message).some(({ text }) => forkedAt && text?.includes(forkedAt));
  const task = forkedAt ? messages.findLastIndex(isTask) : 0;
  const past = messages.slice(0, Math.max(0, task)).findLast((message) => blocksOf(message).length > 0);
  const end = past && (past.content = blocksOf(past)).at(-1);
  if (end?.type === "text" || end?.type === "tool_result") end.cache_control = mark;

  const marked = [...tools, ...system, ...messages.flatMap(blocksOf)].filter((block) => block.cache_control);
  for (const block of marked.slice(0, -MAX_MARKS)) delete block.cache_control;
}

const isPrompt = (item: Item | undefined): item is Item & { content: string } =>
  (item?.role === "system" || item?.role === "developer") && typeof item.content === "string";

function forResponses({ input = [] }: Payload, { split }: Layout): void {
  // Newer models get their tools in an item before the prompt.
  const index = input.findIndex(({ content }) => content !== undefined);
  const prompt = input[index];
  if (!split || !isPrompt(prompt)) return;
  input.splice(index, 1, ...split(prompt.content).map((content) => ({ ...prompt, content })));
}

/** Many chat templates allow one system message only. */
function forCompletions({ messages }: Payload, { split }: Layout): void {
  const prompt = messages?.[0];
  if (split && isPrompt(prompt)) prompt.content = split(prompt.content).join("\n\n");
}

function forGoogle({ config }: Payload, { split }: Layout): void {
  if (!split || typeof config?.systemInstruction !== "string") return;
  config.systemInstruction = { parts: split(config.systemInstruction).map((text) => ({ text })) };
}

const LAYOUTS: Partial<Record<Api, (payload: Payload, layout: Layout) => void>> = {
  "anthropic-messages": forAnthropic,
  "openai-responses": forResponses,
  "openai-codex-responses": forResponses,
  "azure-openai-responses": forResponses,
  "openai-completions": forCompletions,
  "google-generative-ai": forGoogle,
  "google-vertex": forGoogle,
};

export const canLayOut = (api: Api): boolean => Object.hasOwn(LAYOUTS, api);

/** Changes the payload in place. */
export function layOut(api: Api, payload: unknown, layout: Layout): void {
  if (canLayOut(api)) LAYOUTS[api]?.(payload as Payload, layout);
}
