/** Lays a request out so that agents share as much of a cached prompt as they can. Text moves, and none is lost. */
import { type Api, type Message, renderSystemMessageUpdate } from "@earendil-works/pi-ai";

/** Anthropic refuses a request with more cache marks. */
const MAX_MARKS = 4;

export interface Layout {
  /** Whether to split the system prompt. */
  splits: boolean;
  /** On a fork's first request: text from its task, which marks where the parent's conversation ends. */
  forkedAt?: string;
}

/** The text without the section that opens at `start`, and that section. */
function takeSection(text: string, name: string, start: number): [rest: string, section: string] {
  const closing = `\n</${name}>`;
  const close = start < 0 ? -1 : text.indexOf(closing, start);
  if (close < 0) return [text, ""];
  const end = close + closing.length;
  return [text.slice(0, start) + text.slice(end), text.slice(start, end).trim()];
}

/**
 * A system prompt in three pieces, the most widely shared first: what all agents are told, the role, and the directory.
 * pi has the role before the project's instructions and skills, where it would cost each preset a copy of its own.
 */
export function splitSystemPrompt(system: string): [shared: string, role: string, place: string] {
  // The project's instructions lie between pi's two sections, and may quote either.
  const [rest, role] = takeSection(system, "addendum", system.indexOf("\n\n<addendum>\n"));
  const [shared, place] = takeSection(rest, "cwd", rest.lastIndexOf("\n\n<cwd>\n"));
  return [shared, role, place];
}

export const piecesOf = (system: string, splits: boolean): string[] =>
  splits ? splitSystemPrompt(system).filter(Boolean) : [system];

/**
 * Moves a fork's change of directory from a system message into its task. For a model that takes no system message in
 * mid-conversation, pi would rewrite the first one, and the whole conversation would be paid for again.
 */
export function withPlaceInTask(messages: Message[]): Message[] {
  const moved = [...messages];
  for (const [index, update] of messages.entries()) {
    const task = messages[index + 1];
    if (index === 0 || update.role !== "system" || task?.role !== "user") continue;
    const { cwd, ...sections } = update.sections ?? {};
    if (!cwd) continue;
    const text = renderSystemMessageUpdate({ role: "system", content: "", sections: { cwd }, timestamp: 0 });
    const content = typeof task.content === "string" ? [{ type: "text" as const, text: task.content }] : task.content;
    moved[index] = { ...update, sections };
    moved[index + 1] = { ...task, content: [{ type: "text", text }, ...content] };
  }
  return moved;
}

interface Block {
  type?: string;
  text?: string;
  cache_control?: unknown;
}

interface Item {
  role?: string;
  content?: string | Block[] | null;
}

/** The parts of the providers' payloads that hold a prompt. */
interface Payload {
  system?: Block[];
  tools?: Block[];
  messages?: Item[];
  input?: Item[];
  contents?: { parts?: Block[] }[];
  config?: { systemInstruction?: unknown };
}

const blocksOf = ({ content }: Item): Block[] =>
  typeof content === "string" ? [{ type: "text", text: content }] : (content ?? []);

/**
 * Anthropic caches only up to a marked block, so mark each piece but the directory, and the end of a fork's inherited
 * messages.
 */
function forAnthropic({ system, tools = [], messages = [] }: Payload, { splits, forkedAt }: Layout): void {
  const prompt = Array.isArray(system) ? system.at(-1) : undefined;
  const mark = prompt?.cache_control;
  if (!system || !prompt?.text || !mark) return;
  const pieces = piecesOf(prompt.text, splits);
  system.splice(
    -1,
    1,
    ...pieces.map((text, index) => ({ type: "text", text, ...(index < 2 && { cache_control: mark }) })),
  );

  const isTask = (message: Item): boolean => blocksOf(message).some(({ text }) => forkedAt && text?.includes(forkedAt));
  const task = forkedAt ? messages.findLastIndex(isTask) : 0;
  const past = messages.slice(0, Math.max(0, task)).findLast((message) => blocksOf(message).length > 0);
  // Only a block can carry a mark, so plain text becomes one.
  if (past) past.content = blocksOf(past);
  const end = past && blocksOf(past).at(-1);
  if (end?.type === "text" || end?.type === "tool_result") end.cache_control = mark;

  const marked = [...tools, ...system, ...messages.flatMap(blocksOf)].filter((block) => block.cache_control);
  for (const block of marked.slice(0, -MAX_MARKS)) delete block.cache_control;
}

const isPrompt = (item: Item | undefined): item is Item & { content: string } =>
  (item?.role === "system" || item?.role === "developer") && typeof item.content === "string";

function forResponses({ input = [] }: Payload, { splits }: Layout): void {
  // Newer models get their tools in an item before the prompt.
  const index = input.findIndex(({ content }) => content !== undefined);
  const prompt = input[index];
  if (!isPrompt(prompt)) return;
  input.splice(index, 1, ...piecesOf(prompt.content, splits).map((content) => ({ ...prompt, content })));
}

/** Many chat templates allow one system message only. For Claude on OpenRouter, it holds blocks with Anthropic's marks. */
function forCompletions({ tools, messages: [prompt, ...messages] = [] }: Payload, layout: Layout): void {
  if (isPrompt(prompt)) prompt.content = piecesOf(prompt.content, layout.splits).join("\n\n");
  else if (prompt?.role !== "user" && Array.isArray(prompt?.content)) {
    forAnthropic({ system: prompt.content, tools, messages }, layout);
  }
}

/** Google puts the tools after the system prompt, so the directory moves behind the tools, to the start of the task. */
function forGoogle({ config, contents }: Payload, { splits }: Layout): void {
  if (!splits || typeof config?.systemInstruction !== "string") return;
  const [shared, role, place] = splitSystemPrompt(config.systemInstruction);
  config.systemInstruction = { parts: [shared, role].filter(Boolean).map((text) => ({ text })) };
  if (place) contents?.[0]?.parts?.unshift({ text: place });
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
