import type { PiConnection } from "./connection.ts";
import { Inheritor } from "./run/inheritance.ts";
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

  reload(): void {
    this.settings = readSettings(this.#connection.now.pi.getSettings(), process.env);
    this.#inheritor = undefined;
  }
}
