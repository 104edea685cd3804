import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import { FACT_RULES } from "../session/facts.ts";
import { modelRuntimeOf } from "../session/pi-private.ts";
import { Reaper } from "../system/reaper.ts";
import { Supervisor } from "../supervisor/supervisor.ts";
import { MailAllowance } from "./allowance.ts";
import { Backends } from "./run/backends.ts";
import { Billing } from "./root/billing.ts";
import { Capabilities } from "./spawn/capabilities.ts";
import { Commands } from "./commands.ts";
import { type AgentConfig, type TreeAgent, folderOf } from "./config.ts";
import { type Attachment, PiConnection } from "./connection.ts";
import { MainConversation } from "./root/conversation.ts";
import { Dialogs } from "./run/dialogs.ts";
import { finalize } from "./run/finalize.ts";
import { Landings } from "./landing/landings.ts";
import { stepsEnded } from "./landing/underway.ts";
import { Launcher } from "./run/launcher.ts";
import { SessionModels } from "./models.ts";
import { Opener } from "./opener.ts";
import { type AnyHost, THIS_CODE } from "./parking.ts";
import { Policy } from "./policy/policy.ts";
import { SessionPresets } from "./spawn/presets.ts";
import { RootMailbox } from "./root/mailbox.ts";
import { serve } from "./run/serve.ts";
import type { Services } from "./services.ts";
import { type CarriedFiles, SessionFiles } from "./files/session-files.ts";
import { UserSetup } from "./setup.ts";
import { Spawner } from "./spawn/spawner.ts";
import { traceAgents } from "./telemetry.ts";
import { Trust } from "./spawn/trust.ts";
import type { Handover } from "./update.ts";
import { warmUpSoon } from "./warm-up.ts";

/** The agent tree of one pi session. It outlives `/reload`, unless the package's code has changed. */
export interface Host extends AnyHost {
  root: TreeAgent;
  services: Services;
  conversation: MainConversation;
  /** Called when the session starts, and after each reload. */
  attach(attachment: Attachment): void;
}

/** Makes the parts, and hands each the ones that it uses. */
export function createHost(ctx: ExtensionContext, handover?: Handover): Host {
  const connection = new PiConnection();
  const setup = new UserSetup(connection);
  const reaper = new Reaper();
  const modelRuntime = modelRuntimeOf(ctx);
  const models = new SessionModels(modelRuntime, setup);
  const warn = (message: string): void => connection.warn(message);
  const files = new SessionFiles({ folder: folderOf(ctx), reaper, warn, carried: handover?.carried });
  const { journal, transcripts, results } = files;

  const supervisor: Supervisor<AgentConfig> = new Supervisor({
    journal,
    factRules: FACT_RULES,
    runner: (start, send) => launcher.run(start, send),
    serve: (...call) => serve({ connection, supervisor, capabilities, policy, dialogs, setup, landings }, ...call),
    finalize: (agent, outcome) => finalize({ tree, backends, dialogs, transcripts, results, landings }, agent, outcome),
    askPerson: (...question) => dialogs.askForText(...question),
  });
  const { tree } = supervisor;
  const { root } = tree;

  // From a request to a run.
  const dialogs = new Dialogs(connection, supervisor);
  const trust = new Trust(connection, dialogs, ctx.cwd);
  const capabilities = new Capabilities(connection);
  const presets = new SessionPresets({ connection, setup, trust, models }, ctx.cwd);
  const userExtensions = (): UserSetup["inheritor"]["userExtensions"] => setup.inheritor.userExtensions;
  const policy = new Policy({
    connection,
    models: modelRuntime,
    userExtensions,
    mayCall: (agent, tool) => capabilities.mayCall(agent, tool),
    ask: (...question) => dialogs.ask(...question),
    tell: (agent, text) => supervisor.notify(agent, text),
  });
  const allowance = new MailAllowance({ connection, modelRuntime, transcripts, results });
  const backends = new Backends({ modelRuntime, reaper, connection, supervisor });
  const landings = new Landings({ connection, supervisor, backends, capabilities, policy });
  const shared = { connection, supervisor, backends, capabilities, policy, trust, transcripts };
  const spawner = new Spawner({ ...shared, presets, models });
  const launcher = new Launcher({ ...shared, setup, reaper, allowance });

  // The main conversation, and the features.
  const billing = new Billing(connection, ctx.sessionManager.getSessionId());
  const mailbox = new RootMailbox({ connection, supervisor, allowance, journal });
  const conversation = new MainConversation({ launches: launcher.pacer, supervisor, setup, mailbox, billing, presets });
  const opener = new Opener({ connection, supervisor, setup, journal, mailbox, billing, presets }, handover?.paused);
  const commands = new Commands({
    supervisor,
    connection,
    spawner,
    allowance,
    mailbox,
    billing,
    journal,
    setup,
    landings,
  });
  const state = { root, agents: supervisor, setup, transcripts, results, approvals: dialogs, billing, userExtensions };

  for (const part of [transcripts, billing, mailbox, policy]) supervisor.subscribe((event) => part.observe(event));
  traceAgents(supervisor);
  warmUpSoon({ ...shared, presets, models, allowance });

  async function shutDown(agentsEnded: Promise<void>, isCarried: boolean): Promise<CarriedFiles | undefined> {
    await agentsEnded;
    for (const agent of tree.unsettled) await stepsEnded(agent);
    await backends.close();
    billing.flush();
    files.close();
    const carried = isCarried ? files.carry() : undefined;
    reaper.close();
    return carried;
  }

  return {
    root,
    code: THIS_CODE,
    services: { state, commands, connection, presets, models, capabilities },
    conversation,
    attach(attachment) {
      opener.attach(attachment);
      conversation.follow(attachment);
    },
    handOver: () => shutDown(supervisor.pause(), true),
    // The agents of an unsaved session could never resume, so stop them, which commits their worktrees.
    async close() {
      await shutDown(files.isKept ? supervisor.pause() : supervisor[Symbol.asyncDispose](), false);
    },
  };
}
