// What else is going on around a fan-out. Every contender meets the same.
import { range } from "../../rig/script.ts";

export interface Shape {
  files?: Record<string, string>;
  /** Added to the parent's prompt, and to each child's answer. */
  prompt?: string;
  answer?: string;
}

const filesOf = (count: number, file: (i: number) => [path: string, text: string]): Record<string, string> =>
  Object.fromEntries(range(count).map(file));

const guard = (i: number): string =>
  `export default (pi) => pi.on("tool_call", (event) => (event.input.command === "danger-${i}" ? { block: true } : undefined));`;

const described = (name: string): string => `---\nname: ${name}\ndescription: ${"More words. ".repeat(20)}\n---\nRole.`;

export const SHAPES: Record<string, Shape> = {
  plain: {},
  guards: {
    files: {
      ...filesOf(5, (i) => [`.pi/agent/extensions/guard${i}.ts`, guard(i)]),
      ...filesOf(20, (i) => [`.pi/agent/skills/skill${i}/SKILL.md`, described(`skill${i}`)]),
      "project/AGENTS.md": "A rule of this project.\n".repeat(200),
    },
  },
  presets: { files: filesOf(500, (i) => [`.pi/agent/agents/preset${i}.md`, described(`preset${i}`)]) },
  history: { prompt: " Earlier words.".repeat(50_000) },
  outputs: { answer: " A long report.".repeat(7000) },
};
