/** Checks of single values. Each throws an error that says what was expected and what came. */
import type { Exit, Usage } from "../domain.ts";
import { messageOf, oneLine } from "../format.ts";
import { SupervisorError } from "./errors.ts";
import { copyJson } from "./json.ts";

const MAX_TEXT_BYTES = 1_000_000;

const isWhole = (value: number): boolean => Math.floor(value) === value;

const NUMBERS = {
  amount: { expected: "a number above 0", holds: (value: number): boolean => value > 0 },
  count: { expected: "a whole number, 0 or more", holds: (value: number): boolean => value >= 0 && isWhole(value) },
  capacity: { expected: "a whole number, 1 or more", holds: (value: number): boolean => value >= 1 && isWhole(value) },
};

export type NumberKind = keyof typeof NUMBERS;

const shown = (value: unknown): string =>
  oneLine(typeof value === "number" ? String(value) : (JSON.stringify(value) ?? typeof value), 40);

/** A number that is left out passes. */
export function checkNumber(name: string, value: unknown, kind: NumberKind): void {
  if (value === undefined || (typeof value === "number" && NUMBERS[kind].holds(value))) return;
  throw new SupervisorError("invalid", `${name} must be ${NUMBERS[kind].expected}, but is ${shown(value)}.`);
}

/** A string that is left out passes. */
export function checkString(name: string, value: unknown): void {
  if (value === undefined || value === null || typeof value === "string") return;
  throw new SupervisorError("invalid", `${name} must be a string, but is ${shown(value)}.`);
}

/** A list that is left out passes. */
export function checkStrings(name: string, value: unknown): void {
  if (value === undefined || value === null) return;
  if (Array.isArray(value) && value.every((item) => typeof item === "string")) return;
  throw new SupervisorError("invalid", `${name} must be a list of strings, but is ${shown(value)}.`);
}

export function checkText(name: string, text: string): void {
  checkString(name, text);
  if (!text?.trim()) throw new SupervisorError("invalid", `The ${name} is empty.`);
  const bytes = Buffer.byteLength(text);
  if (bytes <= MAX_TEXT_BYTES) return;
  const message = `The ${name} is ${bytes} bytes, and the limit is 1 MB. Put it in a file and name that instead.`;
  throw new SupervisorError("invalid", message);
}

const USAGE_FIELDS = ["input", "output", "cacheRead", "cacheWrite", "cost"] as const;

/** Returns a copy. One `NaN` in a total would make every comparison with a budget false. */
export function checkUsage(usage: Usage): Usage {
  for (const field of USAGE_FIELDS) {
    const value = usage?.[field];
    if (Number.isFinite(value) && value >= 0) continue;
    throw new SupervisorError("invalid", `usage.${field} must be a finite number, 0 or more, but is ${shown(value)}.`);
  }
  const { input, output, cacheRead, cacheWrite, cost, unpriced } = usage;
  return { input, output, cacheRead, cacheWrite, cost, ...(unpriced && { unpriced }) };
}

const EXIT_KINDS: Record<Exit["kind"], true> = {
  finished: true,
  handoff: true,
  interrupted: true,
  fatal: true,
  transient: true,
  terminated: true,
  parent: true,
  budget: true,
  timeout: true,
  max_turns: true,
  dependency: true,
  group: true,
  loop: true,
};

/** Returns the exit with its own copy of the value, and with its cause as text. */
export function checkExit(exit: Exit): Exit {
  const { kind, output, value, cause } = exit;
  if (!Object.hasOwn(EXIT_KINDS, kind)) {
    throw new SupervisorError(
      "invalid",
      `${shown(kind)} is no kind of exit. Return an answer as text or as { value }.`,
    );
  }
  checkString("output", output);
  const checked = { ...exit };
  if (value !== undefined) checked.value = copyJson(value, "value");
  if (cause) checked.cause = messageOf(cause);
  return checked;
}
