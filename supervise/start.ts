/** Agents that the user starts: `@preset task`, `/agents run` and `/split`. */
import { descendantsOf, modelName, oneLine, someOf } from "../format.ts";
import type { Services } from "../host/services.ts";
import type { SpawnRequest } from "../host/spawn/arguments.ts";
import type { Spawned } from "../host/spawn/spawner.ts";

export const OPTIONS = {
  "--model": "On this model",
  "--fork": "With a copy of this conversation",
  "--worktree": "In a git worktree of its own",
};

const FIRST_WORD = /^(\S*)\s*/;
const SWITCHES = ["fork", "worktree"] as const;

export const modelNames = ({ models }: Pick<Services, "models">): string[] => models.choices().available.map(modelName);

/** Whether the word is a model's `provider/id`, or its id. OpenRouter's `auto` more likely begins a task. */
const isModel = ({ models }: Pick<Services, "models">, word: string): boolean =>
  word !== "auto" && models.choices().available.some((model) => word === model.id || word === modelName(model));

/** Reads a preset, a model and options, in any order, and then the task. After `--` all is the task. */
export function requestIn(services: Pick<Services, "presets" | "models">, text: string): SpawnRequest {
  const request: SpawnRequest = { prompt: text.trim() };
  const take = (): string => {
    const [spaced = "", word = ""] = FIRST_WORD.exec(request.prompt) ?? [];
    request.prompt = request.prompt.slice(spaced.length);
    return word;
  };
  while (request.prompt) {
    const task = request.prompt;
    const word = take();
    const preset = word.replace(/^@/, "");
    const option = SWITCHES.find((name) => word === `--${name}`);
    if (word === "--") return request;
    if (option) request[option] = true;
    else if (/^--model(=|$)/.test(word)) request.model = checkedModel(word.slice("--model=".length) || take());
    else if (/^--\w/.test(word)) throw unknownOption(word);
    else if (!request.agent && services.presets.has(preset)) request.agent = preset;
    else if (!request.model && isModel(services, word)) request.model = word;
    else return checkedTask(withLastSwitches({ ...request, prompt: task }));
  }
  return request;
}

/** A `--worktree` at the end must not become part of the task, and so leave the agent in the user's files. */
function withLastSwitches(request: SpawnRequest): SpawnRequest {
  const option = SWITCHES.find((name) => !request[name] && request.prompt.endsWith(` --${name}`));
  if (!option) return request;
  return withLastSwitches({ ...request, [option]: true, prompt: request.prompt.slice(0, -option.length - 2).trim() });
}

/** A mistyped preset or a short model name must not turn the `--worktree` after it into part of the task. */
function checkedTask(request: SpawnRequest): SpawnRequest {
  const [first = "", second = ""] = request.prompt.split(/\s+/, 2);
  if (!Object.hasOwn(OPTIONS, second)) return request;
  const word = oneLine(first, 40);
  throw new Error(
    `"${word}" stands before an option, but is no preset or model id. For a model, write --model ${word}. If it begins the task, put -- before it.`,
  );
}

function checkedModel(word: string): string {
  if (word && !word.startsWith("--")) return word;
  throw new Error("--model needs a model, such as provider/id.");
}

const unknownOption = (word: string): Error =>
  new Error(
    `There is no option ${oneLine(word, 40)}. These are: ${Object.keys(OPTIONS).join(", ")}. Put -- before a task that starts like one.`,
  );

function freeName({ state }: Pick<Services, "state">, wanted: string): string {
  const taken = new Set([state.root, ...descendantsOf(state.root)].map(({ name }) => name));
  let name = wanted;
  for (let number = 2; taken.has(name); number++) name = `${wanted}-${number}`;
  return name;
}

/**
 * Starts the preset that the text names, on the task that follows. No other preset stands in for a mistyped one.
 * `piped` ends the task, and is never read for options.
 */
export async function startPreset(services: Services, text: string, piped = ""): Promise<Spawned> {
  const { state, commands, presets } = services;
  const request = requestIn(services, text);
  const { agent: preset } = request;
  if (!preset) {
    const [word] = request.prompt.split(/\s/, 1);
    const problem = word ? `There is no preset "${oneLine(word, 60)}".` : "Name a preset and a task.";
    throw new Error(`${problem} The presets are: ${someOf(presets.all().map(({ name }) => oneLine(name, 60)))}.`);
  }
  const prompt = `${request.prompt}\n\n${piped}`.trim();
  if (!prompt) throw new Error(`${oneLine(preset)} needs a task: write it after the name.`);
  // An earlier spawn may be about to take the name.
  await commands.spawnsSettled(state.root);
  // The main conversation has never seen the task, so it could answer no question about it.
  const options = { author: "person", byPerson: true, asking: false } as const;
  return commands.spawn(state.root, { ...request, prompt, name: freeName(services, preset.toLowerCase()) }, options);
}

export function split(services: Services, text: string): Promise<Spawned> {
  const request = { ...requestIn(services, text), name: freeName(services, "split") };
  return services.commands.spawn(services.state.root, request, { held: true, author: "person" });
}

export const startedText = ({ agent, notes }: Spawned): string =>
  [`Started ${agent.name}: ${oneLine(agent.spec.prompt)}`, ...notes].join("\n");
