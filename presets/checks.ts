/** The keys that say how an agent's work is checked and where it goes, in presets and in team members. */
import { isRecord } from "../system/files.ts";
import type { Field, FieldSource } from "./fields.ts";

export interface Checks {
  /** A shell command that must pass on the agent's final files. */
  verify?: string;
  /** Land the agent's work when it is done. */
  apply?: boolean;
}

const MAX_COMMAND_LENGTH = 10_000;

/** Throws unless a shell can be given this `verify` command. */
export function checkCommand(command: unknown): asserts command is string {
  if (typeof command !== "string") throw new Error('verify must be one shell command as text, such as "npm test".');
  if (command.includes("\0")) throw new Error("verify has a NUL character, which no shell command can hold.");
  if (command.length > MAX_COMMAND_LENGTH) {
    throw new Error(
      `verify has ${command.length} characters, and the limit is ${MAX_COMMAND_LENGTH}. Put it in a script and name that.`,
    );
  }
}

export function checksOf({ field }: FieldSource): Checks {
  const verify = commandIn(field("verify")) ?? acceptanceCommandIn(field("acceptance"));
  if (verify !== undefined) checkCommand(verify);
  return { verify, apply: field("apply").flag() || undefined };
}

function commandIn(field: Field): string | undefined {
  if (field.raw === undefined || typeof field.raw === "string") return field.text();
  throw new Error("verify must be one shell command. Join several with &&, and quote one that starts with [ or {.");
}

/** The commands under `acceptance.verify`, as `pi-subagents` writes them. All of them must pass. */
function acceptanceCommandIn({ raw }: Field): string | undefined {
  if (!isRecord(raw) || raw.level === "none" || !Array.isArray(raw.verify)) return undefined;
  const commands = raw.verify.map((entry: unknown) => {
    const { id: _id, timeoutMs: _timeoutMs, command, ...others } = isRecord(entry) ? entry : { command: entry };
    if (typeof command === "string" && command.trim() && Object.keys(others).length === 0) return command.trim();
    throw new Error('acceptance.verify can hold only id, command and timeoutMs. Write it as "verify: <command>".');
  });
  return commands.length > 1 ? commands.map((command) => `(${command})`).join(" && ") : commands[0];
}
