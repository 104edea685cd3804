import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { InputEvent, InputEventResult } from "@earendil-works/pi-coding-agent";
import type { AutocompleteItem } from "@earendil-works/pi-tui";
import { descendantsOf, messageOf, oneLine, pathOf, plain } from "../format.ts";
import type { TreeAgent } from "../host/config.ts";
import type { Services } from "../host/services.ts";
import type { TreeState } from "../host/state.ts";
import { withoutAdvice } from "../prompts/advice.ts";
import { budgetQuestion, parseDollars } from "./more-budget.ts";
import type { ViewServices } from "./board.ts";
import { agentChoices, presetChoices, startingWith } from "./choices.ts";
import { startPreset, startedText } from "./start.ts";
import { namesOf } from "./text.ts";

/** `@name message` and `@preset task` in the main editor. */

const MAX_SUGGESTIONS = 8;
const OUTCOMES = { answered: "Answered", sent: "Sent to", continued: "Continued" };

/** Finds an agent by a path such as `migrate/orders`, a name or an id. Throws an error that lists the choices. */
export function agentCalled({ root, agents }: TreeState, name: string): TreeAgent {
  const all = descendantsOf(root).toReversed();
  const byPath = all.find((agent) => pathOf(agent) === name);
  if (byPath) return byPath;
  if (all.some((agent) => agent.name === name || agent.id === name)) return agents.find(name);
  const choices = all.length > 0 ? `The latest are: ${namesOf(all, 5)}.` : "This session has none yet.";
  throw new Error(`There is no agent "${oneLine(name, 80)}". ${choices}`);
}

/** `@` is also how pi names a file, and a file wins over an agent of the same name. */
const isFile = (services: ViewServices, name: string): boolean =>
  existsSync(resolve(services.connection.current?.ctx.cwd ?? "", name));

/** What to type to reach the agent from the main editor. */
export const wayTo = (services: ViewServices, agent: TreeAgent): string =>
  (isFile(services, pathOf(agent)) ? "/agents " : "@") + pathOf(agent);

/** The longest matching name wins, since a name may have spaces in it. */
function nameIn(services: ViewServices, text: string): string | undefined {
  const name = descendantsOf(services.state.root)
    .flatMap((agent) => [agent.name, pathOf(agent), agent.id])
    .filter((each) => text.startsWith(each, 1) && !text.charAt(each.length + 1).trim())
    .toSorted((a, b) => b.length - a.length)[0];
  return name && !isFile(services, name) ? name : undefined;
}

function isPresetIn(services: Services, text: string): boolean {
  const [name = ""] = text.slice(1).split(/\s/, 1);
  return name !== "" && !isFile(services, name) && services.presets.has(name);
}

/** An agent's name alone opens the agent. What cannot be sent goes back into the editor. */
export async function routeMention(
  services: Services,
  { text, images }: InputEvent,
  terminal: { drive(agent: TreeAgent): void } | undefined,
): Promise<InputEventResult | undefined> {
  const name = nameIn(services, text);
  if (!name && !isPresetIn(services, text)) return undefined;
  const { ui } = services.connection.now.ctx;
  try {
    if (images?.length) throw new Error("Only text can be sent to an agent. Name the image's file instead.");
    const message = name && text.slice(name.length + 1).trim();
    if (!name) ui.notify(plain(startedText(await startPreset(services, text))));
    else if (message) await deliver(services, agentCalled(services.state, name), message);
    else terminal?.drive(agentCalled(services.state, name));
  } catch (error) {
    ui.notify(oneLine(withoutAdvice(messageOf(error)), 400), "warning");
    ui.setEditorText(text);
  }
  return { action: "handled" };
}

async function deliver(services: ViewServices, agent: TreeAgent, message: string): Promise<void> {
  const { ui } = services.connection.now.ctx;
  const question = budgetQuestion(agent);
  const dollars = question && (await ui.input(question));
  if (question && !dollars) throw new Error(`Not sent: ${agent.name} needs a new budget.`);
  const budget = dollars ? parseDollars(dollars) : undefined;
  const outcome = await services.commands.message(agent, message, { budget, author: "person" });
  ui.notify(`${OUTCOMES[outcome]} ${agent.name}: ${oneLine(message)}`);
}

/** What `@` and this text could become: agents, and then the presets whose names no agent has. */
export function completeMention(services: Services, typed: string): AutocompleteItem[] {
  if (!services.connection.current) return [];
  const taken = new Set(descendantsOf(services.state.root).map(({ name }) => name));
  const presets = presetChoices(services).filter(({ value }) => !taken.has(value));
  return [agentChoices(services), presets]
    .flatMap((choices) => startingWith(choices, typed).slice(0, MAX_SUGGESTIONS))
    .filter(({ value }) => !isFile(services, value))
    .map(({ value, description }) => ({ value: `@${value}`, label: `@${value}`, description }));
}
