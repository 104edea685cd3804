/** The parts of a launch that depend on the user's extensions. */
import type { Extension } from "@earendil-works/pi-coding-agent";
import type { Start } from "../../supervisor/runner.ts";
import type { Launch } from "../../session/launch.ts";
import { isOffMachine } from "../../session/runners.ts";
import { isReplaceable } from "../../session/tools/calls.ts";
import type { Attachment } from "../connection.ts";
import type { Capabilities } from "../spawn/capabilities.ts";
import { type AgentConfig, type TreeAgent, configOf } from "../config.ts";
import { declarationOfLent } from "./borrowing.ts";
import type { Policy } from "./policy.ts";
import type { HostSide } from "./side.ts";
import { type UserExtensions, isLoadedBy } from "./user-extensions.ts";

interface Sources {
  attachment: Attachment;
  capabilities: Capabilities;
  policy: Policy;
  userExtensions: UserExtensions;
}

const replacedToolError = (extension: string, tool: string): Error =>
  new Error(
    `The extension ${extension} replaces the ${tool} tool, which a worker would run without it, so the agent did not start. Use another runner, or name the extension in agentTree.excludeExtensions.`,
  );

export function toolsFor(
  agent: TreeAgent,
  { attachment, capabilities, policy, userExtensions }: Sources,
): Pick<Launch, "tools" | "onDemand" | "hostTools" | "readsGit" | "extensions"> {
  const config = configOf(agent);
  const isAway = isOffMachine(config);
  const lent = policy.lentTo(config);
  const granted = capabilities.toolsOf(agent);
  // A check runs through the user's `bash`, even for an agent that has no shell.
  const forCheck = config.contract?.verify ? ["bash"] : [];
  const replaced = isAway && [...granted, ...forCheck].find((name) => isReplaceable(name) && lent.has(name));
  if (replaced) throw replacedToolError(lent.get(replaced)?.info.sourceInfo.path ?? "", replaced);

  const withheld = new Set(policy.withheld(granted, config, agent).keys());
  const hasOurGit = granted.includes("git") && capabilities.isGitOurs();
  if (hasOurGit && isAway && lent.has("bash")) withheld.add("git");
  // A fork that declared less than its parent would miss the parent's cache. Its calls of these are refused.
  const tools = granted.filter((name) => !withheld.has(name) || (config.fork && !agent.facts.worktree));
  const readsGit = hasOurGit && tools.includes("git");
  const wanted = new Set([...tools, ...forCheck, ...(readsGit ? ["bash"] : [])]);
  return {
    tools,
    readsGit,
    onDemand: capabilities.onDemand(tools),
    hostTools: [
      ...[...lent.values()].filter(({ info }) => wanted.has(info.name)).map(declarationOfLent),
      ...attachment.tools.filter(({ name }) => wanted.has(name)).map(({ declaration }) => declaration),
    ],
    extensions: ownExtensionsOf(config, userExtensions, policy.liveFor(config)),
  };
}

/** The paths of the extensions that an agent loads for itself. No extension acts for an agent twice. */
function ownExtensionsOf(config: AgentConfig, userExtensions: UserExtensions, live: Extension[]): string[] {
  const included = isOffMachine(config) ? [] : userExtensions.included;
  const added = config.extensions.filter((entry) => !live.some((each) => isLoadedBy(each, entry)));
  const others = included.filter((each) => !added.some((entry) => isLoadedBy(each, entry)));
  return [...others.map(({ path }) => path), ...added];
}

/** A remote agent's own extensions cannot load on its worker, so they load here and join the user's. */
export async function withStandIn(
  start: Start<Launch>,
  agent: TreeAgent,
  side: HostSide,
  policy: Policy,
): Promise<Start<Launch>> {
  const { config } = start;
  if (config.extensions.length === 0) return start;
  const active = await side.standIn(start);
  const tools = config.tools.filter((name) => !isReplaceable(name) || active.includes(name));
  const used = config.contract?.verify ? [...tools, "bash"] : tools;
  for (const extension of side.extensions) {
    const replaced = used.find((name) => isReplaceable(name) && extension.tools.has(name));
    if (replaced) throw replacedToolError(extension.path, replaced);
  }
  return { ...start, config: { ...config, tools, hooks: policy.hooksFor(agent) } };
}
