import { existsSync } from "node:fs";
import { resolve } from "node:path";
import type { InputEvent, InputEventResult } from "@earendil-works/pi-coding-agent";
import type { AutocompleteItem } from "@earendil-works/pi-tui";
import { isSettled } from "../domain.ts";
import { descendantsOf, messageOf, oneLine, pathOf } from "../format.ts";
import type { TreeAgent } from "../host/config.ts";
import type { TreeState } from "../host/state.ts";
import { budgetQuestion, parseDollars } from "./actions.ts";
import type { ViewServices } from "./board.ts";
import { LOOKS } from "./looks.ts";

/** `@name message` in the main editor. */

const MAX_SUGGESTIONS = 8;
const OUTCOMES = { answered: "Answered", sent: "Sent to", continued: "Continued" };

/** Finds an agent by a path such as `migrate/orders`, a name or an id. Throws an error that lists the choices. */
export const agentCalled = ({ root, agents }: TreeState, name: string): TreeAgent =>
  descendantsOf(root).findLast((agent) => pathOf(agent) === name) ?? agents.find(name);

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

/** A name alone opens the agent. What cannot be sent goes back into the editor. */
export async function routeMention(
  services: ViewServices,
  { text, images }: InputEvent,
  terminal: { drive(agent: TreeAgent): void } | undefined,
): Promise<InputEventResult | undefined> {
  const name = nameIn(services, text);
  if (!name) return undefined;
  const { ui } = services.connection.now.ctx;
  try {
    const agent = agentCalled(services.state, name);
    const message = text.slice(name.length + 1).trim();
    if (images?.length) throw new Error("Only text can be sent to an agent. Name the image's file instead.");
    if (message) await deliver(services, agent, message);
    else terminal?.drive(agent);
  } catch (error) {
    ui.notify(oneLine(messageOf(error), 400), "warning");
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

/** The agents that a name could become: those that have not ended, and then the newest. */
export function completeMention(services: ViewServices, typed: string): AutocompleteItem[] {
  if (!services.connection.current) return [];
  const newest = new Map(descendantsOf(services.state.root).map((agent) => [pathOf(agent), agent]));
  return [...newest]
    .filter(([path, { name }]) => [path, name].some((each) => each.toLowerCase().startsWith(typed.toLowerCase())))
    .toReversed()
    .toSorted(([, a], [, b]) => Number(isSettled(a.status)) - Number(isSettled(b.status)))
    .slice(0, MAX_SUGGESTIONS)
    .filter(([path]) => !isFile(services, path))
    .map(([path, { status }]) => ({
      value: `@${path}`,
      label: `@${path}`,
      description: `agent, ${LOOKS[status].word}`,
    }));
}
