import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { parse } from "yaml";
import { messageOf, oneLine } from "../format.ts";
import { type Checks, checksOf } from "../presets/checks.ts";
import { type FieldSource, fieldsOf } from "../presets/fields.ts";
import { isFolder, isRecord, readText } from "../system/files.ts";
import { normalKey } from "../presets/frontmatter.ts";
import { resolveFrom } from "../system/paths.ts";
import { type Preset, modelOf } from "../presets/preset.ts";
import { type Restrictions, restrictionsOf } from "../presets/restrictions.ts";

/** A leader or a member. `body` is the text of its prompt file, at `path`. */
export type Role = Pick<Preset, "name" | "description" | "body" | "path" | "model" | "thinking"> &
  Restrictions &
  Checks;

export interface Team {
  id: string;
  description: string;
  leader: Role;
  members: Role[];
}

export interface BrokenTeam {
  /** The team's leader's name, if the file gives one. */
  leader?: string;
  problem: string;
}

const NAME = /^[\p{L}\p{N}][\p{L}\p{N}_-]{0,63}$/u;

export const sameName = (a: string, b: string): boolean => a.trim().toLowerCase() === b.trim().toLowerCase();

/** Every team under `folder`. A broken one is named with its cause, and affects no other. */
export function readTeams(folder: string): { teams: Team[]; broken: BrokenTeam[] } {
  const found: Team[] = [];
  const broken: BrokenTeam[] = [];
  const refuse = (id: string, leader: string | undefined, cause: string): void =>
    void broken.push({ leader, problem: oneLine(`Team ${id} cannot be loaded: ${cause}`, 500) });
  for (const id of isFolder(folder) ? readdirSync(folder).toSorted() : []) {
    let text = "";
    try {
      if (id.startsWith(".") || !isFolder(join(folder, id))) continue;
      const file = fileIn(join(folder, id));
      text = readText(file);
      found.push(parseTeam(file, text));
    } catch (error) {
      refuse(id, leaderIn(text), messageOf(error));
    }
  }
  const teams = found.filter((team) => {
    const rival = found.find((other) => other !== team && sameName(other.leader.name, team.leader.name));
    if (rival) refuse(team.id, team.leader.name, `${rival.id} has a leader ${team.leader.name} too.`);
    return !rival;
  });
  return { teams, broken };
}

function fileIn(directory: string): string {
  const file = join(directory, readdirSync(directory).find((name) => /^team\.ya?ml$/i.test(name)) ?? "team.yaml");
  if (!existsSync(file)) throw new Error(`${file} does not exist.`);
  return file;
}

/** The first name after `leader:`, found without parsing, since the text may not be YAML. */
function leaderIn(text: string): string | undefined {
  const [, rest = ""] = text.replace(/(?<!\S)#.*/g, "").split(/\bleader["']?:/i);
  return /\bname["']?:[ \t"']*([\p{L}\p{N}_-]{1,64})/iu.exec(rest)?.[1];
}

function parseTeam(file: string, text: string): Team {
  return within(file, () => {
    // In this schema every value is text, so `model: 0550` keeps its zero.
    const values = mappingOf(parse(text, { schema: "failsafe", logLevel: "error", merge: true }));
    const listed = values.field("members").raw;
    const leader = within("leader", () => roleOf(values.field("leader").raw, file));
    if (leader.verify || leader.apply) throw new Error("leader: verify and apply are for members only.");
    if (!Array.isArray(listed) || listed.length === 0) throw new Error("members must be a list of one or more.");
    const members = listed.map((member, index) => within(`member ${index + 1}`, () => roleOf(member, file)));
    const duplicate = members.find((member) => members.find(({ name }) => sameName(name, member.name)) !== member);
    if (duplicate) throw new Error(`duplicate member name ${duplicate.name}.`);
    return { id: oneLine(basename(dirname(file))), description: descriptionOf(values), leader, members };
  });
}

function roleOf(value: unknown, file: string): Role {
  const values = mappingOf(value);
  const restrictions = restrictionsOf(values);
  if (restrictions.disabled) throw new Error("a role cannot be disabled. Remove it from the file.");
  const { field } = values;
  const name = field("name").text() ?? "";
  if (!NAME.test(name)) throw new Error(`name must be one word of letters, digits, - and _, not "${oneLine(name)}".`);
  const prompt = field("prompt").text();
  const path = resolveFrom(dirname(file), prompt ?? "");
  if (!prompt || !existsSync(path)) throw new Error(`prompt must name a file, and "${oneLine(prompt ?? "")}" is none.`);
  return {
    name,
    description: descriptionOf(values),
    body: readText(path).trim(),
    path,
    ...restrictions,
    ...checksOf(values),
    ...modelOf(field("model"), field("thinkingLevel", "thinking", "reasoning_effort")),
  };
}

function mappingOf(value: unknown): FieldSource {
  if (!isRecord(value)) throw new Error('expected lines of "key: value".');
  const values = new Map<string, unknown>();
  for (const [key, item] of Object.entries(value)) {
    if (values.has(normalKey(key))) throw new Error(`${key} is given twice.`);
    values.set(normalKey(key), item);
  }
  return fieldsOf(Object.keys(value), (key) => values.get(normalKey(key)));
}

const descriptionOf = ({ field }: FieldSource): string => oneLine(field("description").text() ?? "", 500);

function within<Value>(place: string, read: () => Value): Value {
  try {
    return read();
  } catch (cause) {
    throw new Error(`${place}: ${messageOf(cause)}`, { cause });
  }
}
