import { join } from "node:path";
import type { Api, Model } from "@earendil-works/pi-ai";
import { modelName, oneLine, splitModelName } from "../format.ts";
import { readJsonObject } from "../system/files.ts";

export interface Rating {
  model: string;
  /** Four digits: price, intelligence, speed, multimodal. */
  code: string;
}

export type KnownModels = (provider: string, id: string) => Model<Api> | undefined;

export const CAPABILITY_CODE = /^\d{4}$/;
export const RATINGS_FORM = `{"provider/id": "1860"}, whose digits from 0 to 9 are price, intelligence, speed and multimodal`;
const OLD_LABEL = /^(?:primary|vision|cheap)$/i;

export function ratingsPath(agentDir: string): string {
  return join(agentDir, "subagent-models.json");
}

/** The ratings in file order, or undefined if there is no ratings file. */
export function readRatings(agentDir: string, known: KnownModels): Rating[] | undefined {
  const path = ratingsPath(agentDir);
  const json = readJsonObject(path);
  if (!json) return undefined;
  return Object.entries(json).map(([key, value]) => {
    const refuse = (cause: string): Error => new Error(`${path}: "${oneLine(key, 100)}" ${cause}`);
    if ([key, value].flat().some((word) => typeof word === "string" && OLD_LABEL.test(word))) {
      throw refuse(
        `is in the old label form. Convert the file to ${RATINGS_FORM}: ` +
          `for example primary becomes "8950", vision "5667" and cheap "1480".`,
      );
    }
    const code = typeof value === "string" || typeof value === "number" ? String(value).trim() : "";
    if (!CAPABILITY_CODE.test(code)) throw refuse(`needs a four-digit rating, as in ${RATINGS_FORM}.`);
    const model = known(...splitModelName(key.trim())) ?? known(...splitModelName(key.trim().toLowerCase()));
    if (!model) throw refuse("is not a provider/id that pi knows. See pi --list-models.");
    if (!code.endsWith("0") && !model.input.includes("image")) {
      throw refuse("takes only text, so its last digit (multimodal) must be 0.");
    }
    return { model: modelName(model), code };
  });
}

/**
 * The model that best meets a capability code. Each point of price above the code, and of another digit below it, is a
 * penalty. The lowest penalty wins, then the lower price, then file order.
 */
export function closestRated(wanted: string, ratings: Rating[]): string | undefined {
  const gap = (code: string, digit: number): number => Number(wanted[digit]) - Number(code[digit]);
  const penalty = ({ code }: Rating): number =>
    [-gap(code, 0), gap(code, 1), gap(code, 2), gap(code, 3)].reduce((sum, miss) => sum + Math.max(0, miss), 0);
  return ratings.toSorted((a, b) => penalty(a) - penalty(b) || Number(a.code[0]) - Number(b.code[0]))[0]?.model;
}
