// The scripted jobs that the bill is measured on.
import type { Reply } from "../../rig/model.ts";
import { bash, calls, range } from "../../rig/script.ts";

export const INSTRUCTION_TOKENS = 8000;

export interface Job {
  title: string;
  size: number;
  /** Tokens in the parent's conversation. */
  history: number;
  fork?: true;
  /** Seconds that the cache lasts, where a job would take too long with the usual five minutes. */
  life?: number;
  /** An agent's replies before its answer. */
  steps: (index: number) => Reply[];
  /** Once all have answered, the parent gives each more to do. */
  continues?: boolean;
  isChain?: boolean;
  /** An agent's `create_agent` options. A job that has some is run with this package only. */
  options?: (index: number) => object;
  /** In their place for the ideal: the same, less all that could break a prefix without need. */
  plain?: (index: number) => object;
}

/** This many tokens, different for each seed. */
export const prose = (tokens: number, seed: number): string =>
  range(tokens)
    .map((i) => 100 + ((i * 7 + seed) % 900))
    .join(" ");

const inLines = (text: string): string => text.replace(/(.{99}) /g, "$1\n");

const preset = (seed: number, keys = ""): string => `---\ndescription: A role\n${keys}\n---\n${prose(300, seed)}`;

export const FILES = {
  "project/AGENTS.md": prose(INSTRUCTION_TOKENS, 9),
  ...Object.fromEntries(range(5).map((n) => [`project/part${n}.txt`, inLines(prose(n ? 10_000 : 1500, n))])),
};

/** Only the jobs with options get these, so that the others' prompts are the same for every contender. */
export const PRESETS = Object.fromEntries(
  range(4).flatMap((n) => [
    [`.pi/agent/agents/writer${n}.md`, preset(20 + n)],
    [`.pi/agent/agents/reader${n}.md`, preset(30 + n, "tools: read, grep, find, ls")],
  ]),
);

const look = (n: number): Reply => calls(bash(`cat part${n}.txt`));
const read = (): Reply[] => [calls(["read", { path: "part0.txt" }])];
const siblings = { size: 8, history: 20_000, steps: (i: number) => [look(0), calls(bash(`sleep ${i * 0.7}`))] };
const forks = { size: 4, history: 100_000, fork: true as const, steps: () => [look(0)] };
const none = (): object => ({});
const chained = (i: number): object => (i > 0 ? { after: [`a${i - 1}`] } : {});
const kind = (i: number): string => (i % 2 ? "reader" : "writer");
const level = (i: number): object => ({ reasoning_effort: ["low", "medium", "high"][i % 3] });

export const JOBS: Record<string, Job> = {
  siblings: { ...siblings, title: "8 siblings" },
  forks: { ...forks, title: "4 forks" },
  waits: {
    title: "2 agents whose tests outlast the cache",
    size: 2,
    history: 20_000,
    life: 20,
    steps: () => [...range(4).map((n) => look(n + 1)), ...range(2).map(() => calls(bash("sleep 24")))],
  },
  worktrees: { ...siblings, title: "8 siblings in worktrees", options: () => ({ worktree: true }), plain: none },
  "some-worktrees": {
    ...siblings,
    title: "8 siblings, 4 of them in worktrees",
    options: (i) => ({ worktree: i % 2 === 1 }),
    plain: none,
  },
  roles: {
    ...siblings,
    title: "8 siblings of 4 presets",
    options: (i) => ({ agent: `writer${i % 4}` }),
    plain: () => ({ agent: "writer0" }),
  },
  tools: {
    ...siblings,
    title: "8 siblings of 8 presets, with 2 sets of tools",
    steps: read,
    options: (i) => ({ agent: `${kind(i)}${Math.floor(i / 2)}` }),
    plain: (i) => ({ agent: `${kind(i)}0` }),
  },
  levels: { ...siblings, title: "8 siblings at 3 thinking levels", options: level, plain: none },
  processes: { ...siblings, title: "4 siblings in subprocesses", size: 4, options: () => ({ runner: "process" }) },
  chain: {
    title: "A chain of 4 presets",
    isChain: true,
    size: 4,
    history: 20_000,
    steps: read,
    options: (i) => ({ ...chained(i), agent: `writer${i}` }),
    plain: (i) => ({ ...chained(i), agent: "writer0" }),
  },
  continuations: {
    title: "4 agents, each continued",
    size: 4,
    history: 20_000,
    steps: () => [look(1)],
    continues: true,
    options: none,
  },
  "fork-worktrees": { ...forks, title: "4 forks in worktrees", options: () => ({ worktree: true }), plain: none },
  "fork-levels": { ...forks, title: "4 forks at 3 thinking levels", options: level, plain: none },
  "fork-presets": {
    ...forks,
    title: "4 forks with a read-only preset",
    steps: read,
    options: () => ({ agent: "reader0" }),
    plain: none,
  },
};
