import { oneLine } from "../format.ts";
import { isRecord } from "../system/files.ts";

const YES = ["true", "yes", "on"];
const NO = ["false", "no", "off"];

/** A file's keys as they are written, and their values. `field` takes the first of `keys` that the file has. */
export interface FieldSource {
  keys: string[];
  field: (...keys: string[]) => Field;
}

export const fieldsOf = (keys: string[], value: (key: string) => unknown): FieldSource => ({
  keys,
  field(...wanted) {
    for (const key of wanted) {
      const raw = value(key);
      if (raw !== undefined) return new Field(key, raw);
    }
    return new Field("", undefined);
  },
});

/** One frontmatter value, read as the type that its key needs. A blank value is absent, except as a list. */
export class Field {
  readonly key: string;
  /** Text, or a list or mapping of such values. Undefined if the key is absent. */
  readonly raw: unknown;

  constructor(key: string, raw: unknown) {
    this.key = key;
    this.raw = raw;
  }

  text(): string | undefined {
    if (this.raw === undefined) return undefined;
    return typeof this.raw === "string" ? this.raw.trim() || undefined : this.#refuse("text");
  }

  /** Whether the whole value is one of `words`. */
  is(...words: string[]): boolean {
    return typeof this.raw === "string" && words.includes(this.raw.trim().toLowerCase());
  }

  choice<T extends string>(choices: readonly T[]): T | undefined {
    if (this.text() === undefined) return undefined;
    return choices.find((choice) => this.is(choice)) ?? this.#refuse(`one of ${choices.join(", ")}`);
  }

  flag(): boolean {
    if (this.is(...YES)) return true;
    return this.is(...NO) || this.text() === undefined ? false : this.#refuse("true or false");
  }

  number(expected: string, form: RegExp): number | undefined {
    const text = this.text();
    return text === undefined ? undefined : Number(form.exec(text)?.[1] ?? this.#refuse(expected));
  }

  /** A YAML list, or text with commas or line breaks between the items. */
  list(): string[] | undefined {
    const value = this.raw;
    if (value === undefined) return undefined;
    if (this.is("none", "false")) return [];
    const items: unknown = typeof value === "string" ? this.#split(value) : value;
    if (!Array.isArray(items) || !items.every((item) => typeof item === "string")) return this.#refuse("a list");
    return items.map((item) => item.trim()).filter(Boolean);
  }

  /** For a mapping such as `{ read: true, bash: false }`, the names that are on and off. */
  switches(): { on: string[]; off: string[] } | undefined {
    if (!isRecord(this.raw)) return undefined;
    const entries = Object.entries(this.raw);
    const named = (words: string[]): string[] =>
      entries.filter(([, state]) => words.includes(String(state).toLowerCase())).map(([name]) => name);
    const [on, off] = [named(YES), named(NO)];
    return entries.length > 0 && on.length + off.length === entries.length ? { on, off } : this.#refuse("a list");
  }

  #split(text: string): string[] {
    if (text.startsWith("[") && !text.endsWith("]")) this.#refuse("a list with its closing ]");
    const items = text.replace(/^\[|\]$/g, "").split(/[,\n]/);
    // In a list of tools, a dash with no space after it takes a tool away.
    const bullet = this.key.endsWith("tools") ? /^-\s+/ : /^-\s*/;
    return items.map((item) =>
      item
        .trim()
        .replace(bullet, "")
        .replace(/^["']|["']$/g, ""),
    );
  }

  #refuse(expected: string): never {
    throw new Error(`${this.key} must be ${expected}, not ${oneLine(JSON.stringify(this.raw), 60)}.`);
  }
}
