import type { ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { Supervisor } from "../supervisor/supervisor.ts";
import type { Billing } from "./root/billing.ts";
import { renamedCommands } from "./slash-commands.ts";
import type { AgentConfig } from "./config.ts";
import type { Attachment, PiConnection } from "./connection.ts";
import type { SessionPresets } from "./spawn/presets.ts";
import type { RootMailbox } from "./root/mailbox.ts";
import type { UserSetup } from "./setup.ts";

const NOT_CARRIED =
  "The agents were stopped, as this session is not kept and the version before the update could not hand them over.";

interface Parts {
  connection: PiConnection;
  supervisor: Supervisor<AgentConfig>;
  setup: UserSetup;
  journal: { readOnly?: string };
  mailbox: Pick<RootMailbox, "confirm" | "wakeSoon">;
  billing: Pick<Billing, "flush" | "catchUp">;
  presets: Pick<SessionPresets, "warmSoon">;
}

/** Brings a host up to date with its pi session, when the session starts and after each reload. */
export class Opener {
  readonly #parts: Parts;
  /** The agents that were paused so that an updated package could take over. Undefined after any other start. */
  readonly #handedOver?: string[];
  #isOpened = false;
  /** What the user was last told about the names of our commands. */
  #renamed?: string;

  constructor(parts: Parts, handedOver?: string[]) {
    this.#parts = parts;
    this.#handedOver = handedOver;
  }

  attach(attachment: Attachment): void {
    const { connection, setup, supervisor, journal, billing, mailbox, presets } = this.#parts;
    connection.connect(attachment);
    setup.reload();
    const { problem } = setup.settings;
    const { limits, labels } = setup.limits;
    // Agents that are running keep the limits that they have.
    if (!problem) supervisor.setLimits(limits, labels);
    const warning = journal.readOnly ?? problem;
    if (warning) connection.warn(warning);
    this.#tellOfRenamedCommands(attachment);
    if (!this.#isOpened && supervisor.tree.root.children.length > 0) this.#reopen(attachment.ctx);
    else if (!this.#isOpened && this.#handedOver?.length) connection.warn(NOT_CARRIED);
    this.#isOpened = true;
    billing.flush();
    mailbox.wakeSoon();
    presets.warmSoon();
  }

  #tellOfRenamedCommands({ pi, ctx }: Attachment): void {
    const renamed = ctx.hasUI ? renamedCommands(pi) : undefined;
    if (renamed && renamed !== this.#renamed) ctx.ui.notify(renamed, "info");
    this.#renamed = renamed;
  }

  #reopen(ctx: ExtensionContext): void {
    const { supervisor, setup, journal, billing, mailbox } = this.#parts;
    const { tree } = supervisor;
    mailbox.confirm();
    // Mail left from before the session closed starts no turn. It is delivered with the next prompt.
    if (!this.#handedOver?.length) supervisor.rootMail.mute();
    if (journal.readOnly) return void supervisor.pause(journal.readOnly);
    billing.catchUp(tree.root.total, ctx.sessionManager.getEntries(), tree.root.children.at(-1)?.model);
    supervisor.finishStops();
    // With malformed settings the agents would run without the user's limits.
    if (this.#handedOver && !setup.settings.problem)
      supervisor.resume(this.#handedOver.flatMap((id) => tree.get(id) ?? []));
  }
}
