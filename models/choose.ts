import type { Api, Model } from "@earendil-works/pi-ai";
import { messageOf, modelName, oneLine, someOf, splitModelName } from "../format.ts";
import { LISTING, NOTES } from "../prompts/spawn.ts";
import type { Preset } from "../presets/preset.ts";
import {
  CAPABILITY_CODE,
  closestRated,
  RATINGS_FORM,
  ratingsPath,
  readRatings,
  type KnownModels,
  type Rating,
} from "./ratings.ts";
import { findByShortName } from "./short-names.ts";
import { capped, matchesSearch, matchesWildcard } from "../presets/text.ts";

export interface ModelChoices {
  /** The models that have credentials. */
  available: readonly Model<Api>[];
  known: KnownModels;
  /** `agentTree.allowedModels`: provider/id, with `*` for any characters. */
  allowed?: string[];
  agentDir: string;
}

interface ModelRequest {
  requested?: string;
  preset?: Pick<Preset, "model" | "pinModel" | "fallbackModels">;
  /** provider/id */
  parent: string;
}

const MAX_LISTED = 20;

/** Chooses an agent's model: the call's, else the preset's, else the parent's. Models are returned as provider/id. */
export function chooseModel(
  { requested, preset, parent }: ModelRequest,
  choices: ModelChoices,
): { model: string; fallbacks: string[]; notes: string[] } {
  const notes: string[] = [];
  const fallbacks = (preset?.fallbackModels ?? []).flatMap((value) => {
    try {
      return resolveModel(value, parent, choices);
    } catch {
      notes.push(NOTES.skippedFallback(quoted(value)));
      return [];
    }
  });
  const called = requested?.trim();
  let model: string;
  if (called && !(preset?.pinModel && preset.model)) model = resolveModel(called, parent, choices);
  else {
    if (called) notes.push(NOTES.pinnedModel(quoted(called)));
    const value = preset?.model ?? "inherit";
    const found = findModel(value, parent, choices);
    // People share presets, so a short name such as `sonnet` must not stop one from running on another provider.
    const standIn = value.includes("/") ? fallbacks[0] : "inherit";
    model = found ?? resolveModel(standIn ?? value, parent, choices);
    if (!found) notes.push(NOTES.unavailableModel(quoted(value), model));
  }
  return { model, fallbacks: [...new Set(fallbacks)].filter((fallback) => fallback !== model), notes };
}

/** Undefined when no usable model is rated. Throws if the ratings file is broken. */
export function cheapestRated(choices: ModelChoices): string | undefined {
  return closestRated("0000", usableRatings(choices) ?? []);
}

/** The usable models that match a search, rated ones first, as bounded text. */
export function describeModels(search: string, choices: ModelChoices): string {
  const codes = new Map<string, string>();
  const footer: string[] = [];
  try {
    for (const { model, code } of usableRatings(choices) ?? []) codes.set(model, code);
  } catch (error) {
    footer.push(`Load problem: ${oneLine(messageOf(error), 600)}`);
  }
  const lines = [...new Set([...codes.keys(), ...usableModels(choices)])]
    .filter((model) => matchesSearch(search, `models ${model}`))
    .map((model) => `- ${oneLine(model, 150)}${codes.has(model) ? ` (rated ${codes.get(model)})` : ""}`);
  if (lines.length === 0) return [LISTING.noModel, ...footer].join("\n");
  if (codes.size > 0) footer.push(LISTING.ratings);
  return ["Models:", ...capped(lines, MAX_LISTED, LISTING.narrowModels), ...footer].join("\n");
}

function resolveModel(value: string, parent: string, choices: ModelChoices): string {
  const model = findModel(value, parent, choices);
  if (model) return model;
  const [provider] = splitModelName(parent);
  const isSibling = (other: string): number => Number(other.startsWith(`${provider}/`));
  const valid = usableModels(choices).toSorted((a, b) => isSibling(b) - isSibling(a));
  const advice = valid.length > 0 ? `Choose from: ${someOf(valid, MAX_LISTED)}.` : "No model can be used.";
  const forbidden = findModel(value, parent, { ...choices, allowed: undefined });
  if (forbidden) throw new Error(`Model ${forbidden} is not in agentTree.allowedModels. ${advice}`);
  if (choices.known(...splitModelName(value))) throw new Error(`Model ${quoted(value)} has no credentials. ${advice}`);
  const where = value.includes("/") ? "" : ` in provider ${provider}, the only one where a short name is looked up`;
  throw new Error(`There is no model ${quoted(value)}${where}. ${advice}`);
}

function findModel(value: string, parent: string, choices: ModelChoices): string | undefined {
  const lower = value.toLowerCase();
  if (lower === "inherit" || value === parent) return isAllowed(parent, choices) ? parent : undefined;
  if (CAPABILITY_CODE.test(value)) return findByCode(value, choices);
  const models = usableModels(choices);
  if (!value.includes("/")) return findByShortName(value, parent, models);
  const spelled = (wanted: string): string | undefined => models.find((model) => model.toLowerCase() === wanted);
  // A router's ids have slashes of their own, as in openrouter/acme/mini.
  return spelled(lower) ?? spelled(`${splitModelName(parent)[0]}/${value}`.toLowerCase());
}

function findByCode(code: string, choices: ModelChoices): string {
  const path = ratingsPath(choices.agentDir);
  const ratings = usableRatings(choices);
  if (!ratings) throw new Error(`Capability code ${code} needs ratings in ${path}, such as ${RATINGS_FORM}.`);
  const model = closestRated(code, ratings);
  if (!model) throw new Error(`No model rated in ${path} has credentials and is within agentTree.allowedModels.`);
  return model;
}

function usableRatings(choices: ModelChoices): Rating[] | undefined {
  const usable = new Set(usableModels(choices));
  return readRatings(choices.agentDir, choices.known)?.filter(({ model }) => usable.has(model));
}

function usableModels(choices: ModelChoices): string[] {
  return choices.available.map(modelName).filter((model) => isAllowed(model, choices));
}

function isAllowed(model: string, { allowed }: ModelChoices): boolean {
  return allowed?.some((pattern) => matchesWildcard(pattern.trim().toLowerCase(), model.toLowerCase())) ?? true;
}

function quoted(value: string): string {
  return `"${oneLine(value, 100)}"`;
}
