import { join } from "node:path";
import {
  DefaultResourceLoader,
  type Extension,
  type LoadExtensionsResult,
  type ModelRuntime,
  SettingsManager,
  createCodemodeExtension,
  createEventBus,
  createExtensionRuntime,
  createToolSearchExtension,
} from "@earendil-works/pi-coding-agent";
import { splitModelName } from "../format.ts";
import { FILTERS, type Launch } from "./launch.ts";
import { blankExtension, registerModels, setFlags, suppliersOf } from "./pi-private.ts";
import { SELF_CHANNEL, type Self, answerSelf } from "./self.ts";

/** Scripts that wait for agents hold one of the process's script workers, and by default there are two. */
const SCRIPT_WORKERS = 1024;

/** Loads a subprocess's extensions, and registers the providers and virtual models that the agent's model needs. */
export async function loadExtensionsWithModels(
  launch: Launch,
  self: Self,
  runtime: ModelRuntime,
  model = "",
): Promise<LoadExtensionsResult> {
  const { providers = [], likely = [], all = [] } = launch.providerSources ?? {};
  const attempt = async (sources: string[]): Promise<LoadExtensionsResult> => {
    const loaded = await loadExtensions(launch, self, sources, [...providers, splitModelName(model)[0]]);
    await registerModels(loaded.runtime, runtime);
    return loaded;
  };
  const loaded = await attempt(likely);
  const registered = runtime.getRegisteredProviderIds();
  const isComplete = runtime.getModel(...splitModelName(model)) && providers.every((id) => registered.includes(id));
  return isComplete || all.length === likely.length ? loaded : attempt(all);
}

/** Loads new instances of an agent's own extensions. Throws if one cannot load, because it may be a guard. */
export async function loadExtensions(
  launch: Launch,
  self: Self,
  providerSources: string[] = [],
  providers: string[] = [],
): Promise<LoadExtensionsResult> {
  const { cwd, inherited, extensions, tools } = launch;
  const paths = [...new Set([...extensions, ...providerSources])];
  const builtIn = [];
  if (tools.includes("codemode")) {
    const allowed = Number(process.env.PI_CODEMODE_MAX_WORKERS) || 0;
    process.env.PI_CODEMODE_MAX_WORKERS = String(Math.max(SCRIPT_WORKERS, allowed));
    builtIn.push({ name: "codemode", factory: createCodemodeExtension(), replaceable: true });
  }
  if (tools.includes("tool_search"))
    builtIn.push({ name: "tool-search", factory: createToolSearchExtension(), replaceable: true });
  if (paths.length + builtIn.length === 0) return { extensions: [], errors: [], runtime: createExtensionRuntime() };

  const eventBus = createEventBus();
  eventBus.on(SELF_CHANNEL, (request) => answerSelf(request, self));
  const loader = new DefaultResourceLoader({
    // `pi.exec` runs in `cwd`. No extensions are discovered in `cwd` or in `agentDir`.
    cwd,
    agentDir: join(import.meta.dirname, "no-such-directory"),
    settingsManager: SettingsManager.inMemory({}, { projectTrusted: false }),
    eventBus,
    additionalExtensionPaths: paths,
    extensionFactories: builtIn,
    noExtensions: true,
    noSkills: true,
    noPromptTemplates: true,
    noThemes: true,
    noContextFiles: true,
  });
  await loader.reload();
  const loaded = loader.getExtensions();
  const isForModels = ({ path }: { path: string }): boolean =>
    providerSources.includes(path) && !extensions.includes(path);
  const failure = loaded.errors.find((error) => !isForModels(error));
  if (failure)
    throw new Error(`The extension ${failure.path} cannot load, so the agent did not start. ${failure.error}`);
  const suppliers = suppliersOf(loaded.runtime, providers);
  loaded.extensions = loaded.extensions.flatMap((extension) => {
    if (!isForModels(extension)) return extension;
    return suppliers.includes(extension.path) ? startAndEndOf(extension) : [];
  });
  setFlags(loaded.runtime, inherited.flags);
  return loaded;
}

/**
 * Keeps only the session start and shutdown handlers, which a provider may need to set itself up. The main
 * conversation's instance of the extension handles everything else.
 */
function startAndEndOf({ path, handlers }: Extension): Extension {
  const kept = [...handlers].filter(([event]) => event === "session_start" || event === "session_shutdown");
  return { ...blankExtension(path), handlers: new Map(kept) };
}

const PROTECTIONS = ["tool_call", ...FILTERS];

/** Whether an agent would be less protected without this extension. */
export const isGuard = ({ handlers }: Extension): boolean => PROTECTIONS.some((event) => handlers.has(event));
