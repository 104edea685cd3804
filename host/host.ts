import { type ExtensionContext, type ModelRuntime, getAgentDir } from "@earendil-works/pi-coding-agent";
import { plain } from "../format.ts";
import type { ModelChoices } from "../presets/models.ts";
import { modelRuntimeOf } from "../session/pi-private.ts";
import { Reaper } from "../session/reaper.ts";
import { Supervisor } from "../supervisor/supervisor.ts";
import { type Attachment, Socket } from "./attachment.ts";
import { Billing } from "./billing.ts";
import { Capabilities } from "./capabilities.ts";
import { type AgentConfig, type TreeAgent, folderOf } from "./config.ts";
import { renamedCommands } from "./command-names.ts";
import { Dialogs } from "./dialogs.ts";
import { finalize } from "./finalize.ts";
import { Inheritor } from "./inheritance.ts";
import { FileJournal } from "./journal.ts";
import { Launcher } from "./launcher.ts";
import { Policy } from "./policy/policy.ts";
import { SessionPresets } from "./presets.ts";
import { Results } from "./results.ts";
import { RootMailbox } from "./root-mailbox.ts";
import { serve } from "./serve.ts";
import { type TreeSettings, readSettings } from "./settings.ts";
import { Spawner } from "./spawn.ts";
import { Store } from "./store.ts";
import { traceAgents } from "./telemetry.ts";
import { Transcripts } from "./transcripts.ts";
import { Trust } from "./trust.ts";

/** The agent tree of one pi session, with all that it needs of pi. It outlives `/reload`. */
export class Host {
  readonly socket = new Socket();
  readonly reaper = new Reaper();
  readonly capabilities = new Capabilities(this.socket);
  readonly launcher = new Launcher(this);
  readonly spawner = new Spawner(this);
  readonly mailbox = new RootMailbox(this);
  readonly modelRuntime: ModelRuntime;
  readonly journal: FileJournal<AgentConfig>;
  readonly transcripts: Transcripts;
  readonly results: Results;
  readonly supervisor: Supervisor<AgentConfig>;
  readonly billing: Billing;
  readonly dialogs: Dialogs;
  readonly policy: Policy;
  readonly trust: Trust;
  readonly presets: SessionPresets;
  settings: TreeSettings = { limits: {}, confirmProjectAgents: false };
  readonly #store: Store;
  readonly #isEphemeral: boolean;
  #inheritor?: Inheritor;
  #isOpened = false;
  /** What the user was last told about the names of our commands. */
  #renamed?: string;

  constructor(ctx: ExtensionContext) {
    const folder = folderOf(ctx);
    this.#isEphemeral = !folder;
    this.#store = new Store(
      () => folder || `${this.reaper.scratch}/session`,
      (message) => this.warn(message),
    );
    this.modelRuntime = modelRuntimeOf(ctx);
    this.journal = new FileJournal(this.#store, this.#isEphemeral);
    this.transcripts = new Transcripts(this.#store);
    this.results = new Results(this.#store);
    this.billing = new Billing(this.socket, ctx.sessionManager.getSessionId());
    this.supervisor = new Supervisor<AgentConfig>({
      runner: this.launcher.run,
      journal: this.journal,
      serve: (...call) => serve(this, ...call),
      finalize: (agent, outcome) => finalize(this, agent, outcome),
      askPerson: async (asker, title, signal) => {
        const answer =
          (await this.socket.ready()).ctx.hasUI && (await this.dialogs.ask(asker, { kind: "input", title }, signal));
        return typeof answer === "string" ? answer : undefined;
      },
    });
    this.dialogs = new Dialogs(this.socket, this.supervisor);
    this.policy = new Policy({
      socket: this.socket,
      models: this.modelRuntime,
      userExtensions: () => this.inheritor.userExtensions,
      mayCall: (agent, tool) => this.capabilities.mayCall(agent, tool),
      ask: (...question) => this.dialogs.ask(...question),
      tell: (agent, text) =>
        this.supervisor.mailroom.post(agent, { kind: "message", from: agent.id, author: "supervisor", text }),
    });
    this.trust = new Trust(this.socket, this.dialogs, ctx.cwd);
    this.presets = new SessionPresets(this, ctx.cwd);
    for (const part of [this.transcripts, this.billing, this.mailbox, this.policy])
      this.supervisor.subscribe((event) => part.observe(event));
    traceAgents(this.supervisor);
  }

  get root(): TreeAgent {
    return this.supervisor.tree.root;
  }

  get inheritor(): Inheritor {
    return (this.#inheritor ??= new Inheritor(this.socket.now));
  }

  /** Called when the session starts, and after each reload. */
  attach(attachment: Attachment): void {
    this.socket.plug(attachment);
    this.#inheritor = undefined;
    this.settings = readSettings(attachment.pi.getSettings(), process.env);
    // Agents that are running keep the limits that they have.
    if (!this.settings.problem) this.supervisor.setLimits(this.settings.limits);
    const problem = this.journal.readOnly ?? this.settings.problem;
    if (problem) this.warn(problem);
    const renamed = attachment.ctx.hasUI ? renamedCommands(attachment.pi) : undefined;
    if (renamed && renamed !== this.#renamed) attachment.ctx.ui.notify(renamed, "info");
    this.#renamed = renamed;
    if (!this.#isOpened) this.#open(attachment.ctx);
    this.billing.flush();
    this.mailbox.wakeSoon();
    this.presets.warmSoon();
  }

  /** Throws why nothing may be started or continued now, if so. */
  checkWritable(): void {
    this.journal.claim();
    const problem = this.journal.readOnly ?? this.settings.problem;
    if (problem) throw new Error(problem);
  }

  modelChoices(): ModelChoices {
    const runtime = this.modelRuntime;
    const known: ModelChoices["known"] = (provider, id) => runtime.getModel(provider, id);
    return {
      available: runtime.getAvailableSnapshot(),
      known,
      allowed: this.settings.allowedModels,
      agentDir: getAgentDir(),
    };
  }

  warn(message: string): void {
    const ctx = this.socket.current?.ctx;
    if (ctx?.hasUI) ctx.ui.notify(plain(message), "warning");
    else process.stderr.write(`${plain(message)}\n`);
  }

  /** Pauses the agents. Those of a session that is not kept could never resume, so they are stopped, which commits their worktrees. */
  async close(): Promise<void> {
    await (this.#isEphemeral ? this.supervisor[Symbol.asyncDispose]() : this.supervisor.pause());
    await this.launcher.close();
    this.billing.flush();
    this.#store.closeAll();
    this.journal.close();
    this.reaper.close();
  }

  #open(ctx: ExtensionContext): void {
    this.#isOpened = true;
    if (this.root.children.length === 0) return;
    this.mailbox.reopen();
    if (this.journal.readOnly) return void this.supervisor.pause(this.journal.readOnly);
    this.billing.catchUp(this.root.total, ctx.sessionManager.getEntries(), this.root.children.at(-1)?.model);
    this.supervisor.finishStops();
  }
}
