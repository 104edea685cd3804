/** What completion offers after `@` and after our commands. */
import type { AutocompleteItem } from "@earendil-works/pi-tui";
import { isSettled } from "../domain.ts";
import { descendantsOf, oneLine, pathOf } from "../format.ts";
import type { TreeAgent } from "../host/config.ts";
import type { Services } from "../host/services.ts";
import { LOOKS } from "./looks.ts";
import { OPTIONS, modelNames, requestIn } from "./start.ts";

export const choice = (value: string, description?: string): AutocompleteItem => ({ value, label: value, description });

/** A path or a model also goes by its last part. */
const namesOf = ({ value }: AutocompleteItem): string[] =>
  [value, value.slice(value.lastIndexOf("/") + 1)].map((name) => name.toLowerCase());

export const startingWith = (choices: AutocompleteItem[], typed: string): AutocompleteItem[] =>
  choices.filter((item) => namesOf(item).some((name) => name.startsWith(typed.toLowerCase())));

/** Those that have not ended come first, and then the newest. */
export function agentChoices(
  { state }: Services,
  fits: (agent: TreeAgent) => boolean = () => true,
): AutocompleteItem[] {
  const newest = new Map(descendantsOf(state.root).map((agent) => [pathOf(agent), agent]));
  return [...newest]
    .filter(([, agent]) => fits(agent))
    .toReversed()
    .toSorted(([, a], [, b]) => Number(isSettled(a.status)) - Number(isSettled(b.status)))
    .map(([path, { status }]) => choice(path, `agent, ${LOOKS[status].word}`));
}

/** A command takes a preset's name as one word. */
export const presetChoices = ({ presets }: Services): AutocompleteItem[] =>
  presets
    .all()
    .filter(({ name }) => /^[^\s\p{C}]+$/u.test(name))
    .map(({ name, description }) => choice(name, oneLine(`preset: ${description}`, 100)));

/** What may come before the task of `/split` and `/agents run`. Once there is a preset, the task is the likeliest. */
export function startChoices(services: Services, before: string): AutocompleteItem[] {
  if (/--model\s+$/.test(before)) return modelNames(services).map((name) => choice(name));
  const { agent, prompt } = requestIn(services, before);
  if (prompt || /(^|\s)--\s/.test(before)) return [];
  const options = Object.entries(OPTIONS).filter(([name]) => !before.includes(name));
  return [...(agent ? [] : presetChoices(services)), ...options.map(([name, does]) => choice(name, does))];
}

/** Completes the last word. pi replaces all of the arguments with the value that is chosen. */
export function completeWord(typed: string, choicesAfter: (before: string) => AutocompleteItem[]): AutocompleteItem[] {
  const word = typed.split(/\s/).at(-1) ?? "";
  const before = typed.slice(0, typed.length - word.length);
  const choices = startingWith(choicesAfter(before), word);
  // While a list is open, Enter chooses from it. After a whole word, Enter must run the command.
  if (choices.some((item) => namesOf(item).includes(word.toLowerCase()))) return [];
  return choices.map((item) => ({ ...item, value: before + item.value }));
}
