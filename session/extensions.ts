import { join } from "node:path";
import {
  DefaultResourceLoader,
  type Extension,
  type LoadExtensionsResult,
  SettingsManager,
  createCodemodeExtension,
  createExtensionRuntime,
  createSyntheticSourceInfo,
  createToolSearchExtension,
} from "@earendil-works/pi-coding-agent";
import type { Launch } from "./launch.ts";
import { setFlags } from "./pi-private.ts";

/** Scripts that wait for agents hold one of the process's script workers, and by default there are two. */
const SCRIPT_WORKERS = 1024;

/** Fresh instances of the user's extensions for one child. Throws if one cannot load: it may be a guard. */
export async function loadExtensions({ inherited, extensions, tools }: Launch): Promise<LoadExtensionsResult> {
  const paths = [...new Set([...inherited.extensions, ...extensions])];
  const builtIn = [];
  if (tools.includes("codemode")) {
    process.env.PI_CODEMODE_MAX_WORKERS = String(
      Math.max(SCRIPT_WORKERS, Number(process.env.PI_CODEMODE_MAX_WORKERS) || 0),
    );
    builtIn.push({ name: "codemode", factory: createCodemodeExtension(), replaceable: true });
  }
  if (tools.includes("tool_search"))
    builtIn.push({ name: "tool-search", factory: createToolSearchExtension(), replaceable: true });
  if (paths.length + builtIn.length === 0) return { extensions: [], errors: [], runtime: createExtensionRuntime() };

  const loader = new DefaultResourceLoader({
    // Any other directory would flush pi's module cache. Nothing is discovered in either of these.
    cwd: inherited.projectDir,
    agentDir: join(import.meta.dirname, "no-such-directory"),
    settingsManager: SettingsManager.inMemory({}, { projectTrusted: false }),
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
  const [failure] = loaded.errors;
  if (failure)
    throw new Error(`The extension ${failure.path} cannot load, so the agent did not start. ${failure.error}`);
  setFlags(loaded.runtime, inherited.flags);
  return loaded;
}

/** An extension with nothing in it yet. Filling one in directly spares a child without others the whole loader. */
export function blankExtension(path: string): Extension {
  return {
    path,
    resolvedPath: path,
    sourceInfo: createSyntheticSourceInfo(path, { source: "inline" }),
    handlers: new Map(),
    tools: new Map(),
    messageRenderers: new Map(),
    commands: new Map(),
    flags: new Map(),
    shortcuts: new Map(),
  };
}
