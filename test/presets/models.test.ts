import type { Api, Model } from "@earendil-works/pi-ai";
import { expect, test } from "vitest";
import { cheapestRated, chooseModel, describeModels } from "../../models/choose.ts";
import { folder } from "./folder.ts";

const IDS = [
  "a/big",
  "a/eyes",
  "a/x-mini",
  "a/gemini-9",
  "a/c-3-7-sonnet",
  "a/c-sonnet-4-20250514",
  "a/c-sonnet-4-5",
  "b/opus",
  "locked/one",
];
const MODELS = IDS.map((name) => {
  const [provider, id] = name.split("/");
  return { provider, id, input: id === "eyes" ? ["text", "image"] : ["text"] } as Model<Api>;
});
const RATINGS = { "a/big": "8950", "a/eyes": "5667", "a/x-mini": "1480", "locked/one": "0990" };

const choices = (ratings: unknown = RATINGS, allowed?: string[]) => ({
  available: MODELS.slice(0, -1),
  known: (provider: string, id: string) => MODELS.find((model) => model.provider === provider && model.id === id),
  allowed,
  agentDir: folder({ "subagent-models.json": ratings }).at("."),
});
const choose = (requested?: string, preset = {}, among = choices()) =>
  chooseModel({ requested, preset: { pinModel: false, fallbackModels: [], ...preset }, parent: "a/big" }, among);

test.each([
  [undefined, "a/big"],
  ["B/Opus", "b/opus"],
  ["mini", "a/x-mini"],
  ["sonnet", "a/c-sonnet-4-5"],
  ["0000", "a/x-mini"],
  ["9900", "a/big"],
  ["9005", "a/eyes"],
  ["9000", "a/x-mini"],
])("%s picks %s", (requested, model) => {
  expect(choose(requested).model).toBe(model);
});

test("a short name never switches provider: a call fails and a preset inherits", () => {
  expect(() => choose("opus")).toThrow(/in provider a.*Choose from: a\/big/);
  expect(choose(undefined, { model: "opus" })).toMatchObject({
    model: "a/big",
    notes: [expect.stringContaining("opus")],
  });
});

test("the call wins unless the preset pins its model", () => {
  expect(choose("mini", { model: "eyes" }).model).toBe("a/x-mini");
  expect(choose("mini", { model: "eyes", pinModel: true }).model).toBe("a/eyes");
});

test("unusable models are skipped among fallbacks, and otherwise refused", () => {
  const preset = { model: "locked/one", fallbackModels: ["no/such", "mini", "b/opus"] };
  expect(choose(undefined, preset)).toMatchObject({ model: "a/x-mini", fallbacks: ["b/opus"] });
  expect(() => choose(undefined, { model: "locked/one" })).toThrow(/no credentials/);
});

test("allowedModels binds every choice", () => {
  const among = choices(RATINGS, ["a/eyes", "b/*"]);
  for (const value of [undefined, "a/big", "mini"]) expect(() => choose(value, {}, among)).toThrow(/allowedModels/);
  expect(choose("0000", { fallbackModels: ["mini", "b/opus"] }, among)).toMatchObject({
    model: "a/eyes",
    fallbacks: ["b/opus"],
  });
  expect(describeModels("*", among)).toMatch(/^Models:\n- a\/eyes \(rated 5667\)\n- b\/opus\nA /);
});

test.each([
  ["", /needs ratings/],
  [{ primary: "a/big" }, /old label form.*Convert/],
  [{ "a/big": "cheap" }, /old label form/],
  [{ "a/big": "12" }, /four-digit/],
  [{ "a/nope": "1110" }, /pi knows/],
  [{ "a/big": "1115" }, /only text/],
])("ratings %j refuse a code, and no other choice", (ratings, cause) => {
  expect(() => choose("0000", {}, choices(ratings))).toThrow(cause);
  expect(choose("mini", {}, choices(ratings)).model).toBe("a/x-mini");
});

test("the cheapest rated model is found in a file saved on Windows", () => {
  expect(cheapestRated(choices('\uFEFF{\r\n"A/Big": 8950,\r\n\r\n"a/eyes": "5667"}\r\n'))).toBe("a/eyes");
  expect(cheapestRated(choices(""))).toBeUndefined();
});
