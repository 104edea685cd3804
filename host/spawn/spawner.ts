import { resolve } from "node:path";
import type { AgentSpec } from "../../domain.ts";
import { labelOf, modelName, oneLine } from "../../format.ts";
import { lazily } from "../../system/lazy.ts";
import { projectChildExtensions } from "../../presets/child-extensions.ts";
import { chooseModel } from "../../models/choose.ts";
import type { Preset } from "../../presets/preset.ts";
import { withAdvice } from "../../prompts/advice.ts";
import { roleWith } from "../../prompts/agent.ts";
import { inert } from "../../prompts/frames.ts";
import { NOTES } from "../../prompts/spawn.ts";
import { refuseUnknown } from "../../session/tools/arguments.ts";
import { losesCacheWithTools } from "../../session/requests/estimate.ts";
import { DEFAULT_RUNNER, isOffMachine } from "../../session/runners.ts";
import { isUnpriced } from "../../session/usage.ts";
import { checkText } from "../../supervisor/checks.ts";
import type { Supervisor } from "../../supervisor/supervisor.ts";
import { lineage } from "../../supervisor/tree.ts";
import type { Backends } from "../run/backends.ts";
import { checkBounds, staysInside } from "./bounds.ts";
import type { Capabilities } from "./capabilities.ts";
import { type AgentConfig, type TreeAgent, configOf, directoryOf, isConfined } from "../config.ts";
import type { PiConnection } from "../connection.ts";
import { contractOf, isolationOf } from "./contract.ts";
import { REMEMBER, chooseMemory, isRemembering } from "../memory/memory.ts";
import type { SessionModels } from "../models.ts";
import type { Policy } from "../policy/policy.ts";
import type { SessionPresets } from "./presets.ts";
import { chooseSkills, skillsOf } from "./skills.ts";
import { SPAWN_ARGUMENTS, type SpawnRequest } from "./arguments.ts";
import type { Transcripts } from "../files/transcripts.ts";
import type { Asker, Trust } from "./trust.ts";

/** What only the package's own code may ask for. */
export interface SpawnOptions {
  /** Cancels the spawn, such as while it waits for the user's trust, but not the agent. */
  signal?: AbortSignal;
  held?: boolean;
  /** A preset to use instead of looking one up by name. */
  preset?: Preset;
  /** Whether the agent gets `ask_parent`. */
  asking?: boolean;
  byExtension?: boolean;
  byPerson?: boolean;
}

export interface Spawned {
  agent: TreeAgent;
  /** What the caller should know about how its request was met. */
  notes: string[];
}

interface Parts {
  connection: PiConnection;
  supervisor: Pick<Supervisor<AgentConfig>, "spawn" | "limits" | "tree">;
  backends: Pick<Backends, "get">;
  capabilities: Pick<Capabilities, "choose" | "toolsOf">;
  policy: Pick<Policy, "notesOn">;
  trust: Trust;
  transcripts: Pick<Transcripts, "seed" | "read">;
  presets: Pick<SessionPresets, "resolve">;
  models: SessionModels;
}

const keyOf = (parent: TreeAgent, name = ""): string => `${parent.id} ${name}`;

/** The one spawn path: it turns a request into a spec, and hands that to the supervisor. */
export class Spawner {
  readonly #parts: Parts;
  readonly #latest = new WeakMap<TreeAgent, Promise<unknown>>();

  /** Names whose latest spawn was refused. In `after`, such a name must not resolve to an older agent of that name. */
  readonly #refused = new Set<string>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** A caller's spawns register in the order of the calls, whatever each has to wait for. */
  spawn(parent: TreeAgent, request: SpawnRequest, options: SpawnOptions = {}): Promise<Spawned> {
    const spawned = this.settledFor(parent).then(() => this.#spawn(parent, request, options));
    this.#latest.set(
      parent,
      spawned.then(
        () => this.#refused.delete(keyOf(parent, request.name)),
        () => this.#refused.add(keyOf(parent, request.name)),
      ),
    );
    return spawned;
  }

  /** Resolves once the caller's spawns so far have registered or failed. */
  settledFor(parent: TreeAgent): Promise<unknown> {
    return this.#latest.get(parent) ?? Promise.resolve();
  }

  async #spawn(parent: TreeAgent, request: SpawnRequest, options: SpawnOptions): Promise<Spawned> {
    const { connection, supervisor, presets, models, transcripts } = this.#parts;
    refuseUnknown(SPAWN_ARGUMENTS, request);
    await connection.ready();
    if (!options.held) checkText("prompt", request.prompt);
    const refusedName = request.after?.find(
      (name) =>
        this.#refused.has(keyOf(parent, name)) &&
        parent.children.some((child) => child.name === name && child.id !== name),
    );
    if (refusedName)
      throw new Error(
        withAdvice(
          `"after" names ${oneLine(refusedName)}, whose spawn was refused.`,
          "Create it, or name an earlier agent by its id.",
        ),
      );
    const asker = { agent: parent, signal: options.signal ?? new AbortController().signal };
    const { preset, notes } = options.preset
      ? { preset: options.preset, notes: [] }
      : await presets.resolve(request.agent, asker);

    const { ctx } = await connection.ready();
    const parentModel = parent.model ?? modelName(ctx.model);
    const chosen = chooseModel({ requested: request.model, preset, parent: parentModel }, models.choices());
    notes.push(...chosen.notes);
    const sharedModel = chosen.model === parentModel ? parentModel : undefined;
    const config = await this.#configure(parent, request, preset, { ...options, sharedModel }, asker, notes);
    const spec: AgentSpec<AgentConfig> = {
      prompt: request.prompt,
      // Names appear in lists and errors, outside any frame that marks them as an agent's text.
      name: request.name && inert(request.name),
      model: chosen.model,
      fallbackModels: chosen.fallbacks,
      budget: request.budget ?? preset.budget,
      timeoutSeconds: request.timeout ?? preset.timeout,
      maxTurns: preset.maxTurns,
      maxRestarts: preset.maxRestarts,
      after: request.after,
      group: request.group && inert(request.group),
      strategy: request.strategy,
      held: options.held,
      config,
    };
    const { sessionManager } = (await connection.ready()).ctx;
    asker.signal.throwIfAborted();
    this.#checkOutputIsFree(config);
    const agent = supervisor.spawn(spec, { as: parent.id });
    if (config.fork)
      transcripts.seed(agent, config.cwd, parent.parent ? transcripts.read(parent) : sessionManager.getBranch());
    const hasBudget =
      supervisor.limits.maxBudget !== undefined || lineage(agent).some(({ budget }) => budget !== undefined);
    for (const model of hasBudget ? [chosen.model, ...(chosen.fallbacks ?? [])] : [])
      if (isUnpriced(models.find(model))) notes.push(NOTES.unpriced(model));
    return { agent, notes };
  }

  /** Where the agent is to work. Throws if it may not start there, or could not. `home` is its parent's directory. */
  async #place(
    parent: TreeAgent,
    request: SpawnRequest,
    preset: Preset,
    options: SpawnOptions,
    asker: Asker,
  ): Promise<Pick<AgentConfig, "cwd" | "runner" | "worktree" | "apply"> & { home: string }> {
    const { connection, backends, trust } = this.#parts;
    const above = parent.spec.config;
    const home = above ? directoryOf(parent) : connection.now.ctx.cwd;
    const elsewhere = request.working_dir ?? preset.workingDir;
    const cwd = elsewhere ? await trust.directory(await pathFor(parent, elsewhere), home, asker) : home;
    checkBounds(parent, preset, cwd);
    if (preset.needsConsent && !options.byExtension && !options.byPerson) await trust.checkConsent(preset, asker);
    // A remote agent must not start an agent on the user's machine.
    const isAway = above !== undefined && isOffMachine(above);
    const runner = isAway ? above.runner : (request.runner ?? preset.runner ?? DEFAULT_RUNNER);
    const isolation = isolationOf(request, preset);
    const worktree = isOffMachine({ runner }) || isolation.worktree;
    // Check now what would otherwise fail at the start of the run.
    const backend = await backends.get(runner);
    if (worktree) await (await lazily(() => import("../run/worktrees.ts"))).checkRepository(cwd);
    await backend.check?.(cwd);
    return { home, cwd, runner, worktree, apply: isolation.apply };
  }

  /** Decides the rest of the agent's config, and adds to `notes` what its parent should know of that. */
  async #configure(
    parent: TreeAgent,
    request: SpawnRequest,
    preset: Preset,
    options: SpawnOptions & { sharedModel?: string },
    asker: Asker,
    notes: string[],
  ): Promise<AgentConfig> {
    const { connection, capabilities, policy, trust, models } = this.#parts;
    const above = parent.spec.config;
    const { home, cwd, runner, worktree, apply } = await this.#place(parent, request, preset, options, asker);
    if (above && isOffMachine(above)) notes.push(NOTES.remoteChild);

    const { pi, ctx } = await connection.withMcpServers();
    const fork = request.fork ?? false;
    const toolRules = { tools: preset.tools, disallowedTools: preset.disallowedTools, limits: preset.limits };
    const { sharedModel } = options;
    const { memory, notes: onMemory } = chooseMemory(preset, parent, {
      cwd: ctx.cwd,
      isTrusted: () => trust.project === true,
    });
    // A fork keeps its parent's tools in the same directory, or in any if other tools would lose the cached history.
    const twin =
      fork &&
      sharedModel !== undefined &&
      (!memory?.isWritable || isRemembering(parent, REMEMBER)) &&
      ((cwd === home && !worktree) || losesCacheWithTools(models.find(sharedModel)));
    const wants = { spawning: request.spawning ?? preset.spawning, asking: options.asking ?? true, twin };
    const { tools, notes: onTools } = capabilities.choose(parent, toolRules, wants);
    const added = above?.extensions ?? (trust.project ? projectChildExtensions(ctx.cwd) : []);
    const extensions = [...new Set([...added, ...preset.extensions])];
    const userNamed = [...(above?.userNamedExtensions ?? []), ...(preset.source === "user" ? preset.extensions : [])];
    const userNamedExtensions = userNamed.length > 0 ? userNamed : undefined;
    notes.push(...policy.notesOn(tools, { runner, worktree, userNamedExtensions }, parent));
    const isBound = staysInside(parent) || preset.bounds?.staysInside === true;
    const canRead = !isOffMachine({ runner }) && !isBound && tools.some((name) => name === "read" || name === "bash");
    const skills =
      preset.skills && chooseSkills(preset.skills, { installed: skillsOf(pi), allowed: above?.skills, canRead });
    notes.push(...onTools, ...onMemory, ...(skills?.notes ?? []));
    // Another thinking level would cost a fork its parent's cache.
    const presetThinking = fork && !request.agent ? undefined : preset.thinking;
    const parentHasBash = (): boolean => capabilities.toolsOf(parent).includes("bash");
    return {
      preset: preset.name,
      role: roleWith([preset.body, ...(skills?.texts ?? [])].join("\n\n")),
      runner,
      cwd,
      worktree,
      apply,
      thinking: request.reasoning_effort ?? presetThinking ?? above?.thinking ?? pi.getThinkingLevel(),
      tools,
      toolRules,
      bounds: preset.bounds,
      skills: skills?.names ?? above?.skills,
      extensions,
      userNamedExtensions,
      contract: contractOf(request, preset, { tools, cwd, parentHasBash }),
      memory,
      fork,
      byExtension: options.byExtension,
      byPerson: options.byPerson,
    };
  }

  #checkOutputIsFree(config: AgentConfig): void {
    const fileOf = ({ contract, cwd, worktree }: AgentConfig): string | undefined =>
      contract?.output && !worktree ? resolve(cwd, contract.output) : undefined;
    const file = fileOf(config);
    const rival = file && [...this.#parts.supervisor.tree.unsettled].find((other) => fileOf(configOf(other)) === file);
    if (rival)
      throw new Error(withAdvice(`${labelOf(rival)} is to write ${file} already.`, 'Choose another "output".'));
  }
}

/** To an agent in a worktree, a path in the user's checkout means the same place in that worktree. */
async function pathFor(parent: TreeAgent, path: string): Promise<string> {
  if (!isConfined(parent)) return path;
  return (await lazily(() => import("../run/confinement.ts"))).pathFor(parent, path);
}
