/** What a parent is told about presets, and about how its spawn was met. */
import { oneLine, someOf } from "../format.ts";

/** The words around the lists of `list_agent`. */
export const LISTING = {
  presets: (count: number): string => `${count} presets (search for a name to see one in full):`,
  noPreset: "No preset matches. Search for * to see all.",
  narrowPresets: "Narrow the search with words from a name or description.",
  hiddenPresets: "This project's own presets are hidden, because it is not trusted.",
  mayAsk: "Using one by name asks for trust first.",
  skill: (path: string): string => `How to delegate well: ${path}`,
  noModel: "No model matches.",
  narrowModels: "Narrow the search with part of an id.",
  ratings: "A four-digit model value picks the closest rating: price, intelligence, speed, multimodal.",
};

const listOf = (names: string[]): string => someOf(names.map((name) => oneLine(name, 100)));

export const skillInRole = (name: string, directory: string, text: string): string =>
  `<skill name="${name}">\nIts relative paths start at ${directory}.\n\n${text}\n</skill>`;

export const outOfBounds = (directory: string): string => `A preset keeps this agent inside ${directory}.`;

export const NOTES = {
  untrustedPreset: (name: string): string => `The project is not trusted, so its own preset ${name} was not used.`,
  unknownPreset: (name: string, used: string): string => `There is no preset ${name}, so ${used} is used.`,
  pinnedModel: (name: string): string => `The preset pins its model, so ${name} is ignored.`,
  unavailableModel: (name: string, used: string): string =>
    `The preset's model ${name} is not available, so ${used} is used.`,
  skippedFallback: (name: string): string => `Fallback model ${name} cannot be used, and is skipped.`,
  droppedTools: (tools: string[]): string => `It runs without these tools, which its parent lacks: ${listOf(tools)}.`,
  unenforced: (cause: string, tools: string[]): string =>
    `The preset's "${oneLine(cause, 100)}" cannot be enforced here, so it runs without: ${listOf(tools)}.`,
  ruledOut: (tools: string[]): string => `The preset's other keys rule out these of its tools: ${listOf(tools)}.`,
  unknownSkills: (names: string[]): string =>
    `It runs without these skills, which pi has not loaded: ${listOf(names)}.`,
  withheldSkills: (names: string[]): string =>
    `It runs without these skills, which its parent lacks: ${listOf(names)}.`,
  unreadSkill: (name: string, cause: string): string =>
    `It runs without the skill ${oneLine(name)}, which could not be read. ${oneLine(cause)}`,
  unpriced: (model: string): string => `${model} has no prices, so a dollar budget cannot be enforced on it.`,
  remoteChild: "It runs on a worker like its parent, in a worktree of its parent's files as they are when it starts.",
};
