import type { PiConnection } from "./connection.ts";
import { Inheritor } from "./run/inheritance.ts";
import { type SessionLimits, withChanges } from "./session-limits.ts";
import { type TreeSettings, readSettings } from "./settings.ts";

/** What the user has configured, as of the latest start or `/reload`. */
export class UserSetup {
  settings: TreeSettings = { limits: {}, confirmProjectAgents: false };
  readonly #connection: PiConnection;
  #inheritor?: Inheritor;

  constructor(connection: PiConnection) {
    this.#connection = connection;
  }

  get inheritor(): Inheritor {
    return (this.#inheritor ??= new Inheritor(this.#connection.now));
  }

  /** The limits of the settings, with what `/agents limit` has changed. */
  get limits(): SessionLimits {
    return withChanges(this.settings, this.#connection.now.ctx.sessionManager.getEntries());
  }

  reload(): void {
    this.settings = readSettings(this.#connection.now.pi.getSettings(), process.env);
    this.#inheritor = undefined;
  }
}
