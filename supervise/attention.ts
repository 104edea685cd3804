import type { ExtensionUIContext } from "@earendil-works/pi-coding-agent";
import type { TUI } from "@earendil-works/pi-tui";
import { notActing } from "../host/policy/acting.ts";
import type { Approval } from "../host/run/dialogs.ts";

const BELL = "\u0007";
/** The questions of a fan-out arrive together, and ring once. */
const QUIET_MS = 5000;

type Blocked = NonNullable<NonNullable<Parameters<ExtensionUIContext["custom"]>[1]>["blocked"]>;

/** The status leaves the terminal, for dashboards, so it holds nothing that a model wrote. */
function statusFor(pending: readonly Approval[]): Blocked | undefined {
  if (pending.length === 0) return undefined;
  const agents = new Set(pending.map(({ agent }) => agent)).size;
  const isQuestion = pending.every(({ dialog }) => dialog.kind === "input" || dialog.kind === "editor");
  return {
    kind: isQuestion ? "question" : "permission",
    message: agents === 1 ? "An agent needs you" : `${agents} agents need you`,
  };
}

/** Tells the terminal that an agent needs the person: a bell, and pi's program status. */
export class Attention {
  readonly #ui: ExtensionUIContext;
  readonly #tui: TUI;
  #known: readonly Approval[] = [];
  #rangAt = -Infinity;
  #reported?: { status: string; end(): void };

  constructor(ui: ExtensionUIContext, tui: TUI) {
    this.#ui = ui;
    this.#tui = tui;
  }

  update(pending: readonly Approval[]): void {
    const isNew = pending.some((approval) => !this.#known.includes(approval));
    if (isNew && (this.#known.length === 0 || performance.now() - this.#rangAt > QUIET_MS)) {
      this.#rangAt = performance.now();
      this.#tui.terminal.write(BELL);
    }
    this.#known = [...pending];
    this.#report(statusFor(pending));
  }

  #report(blocked: Blocked | undefined): void {
    const status = JSON.stringify(blocked);
    const earlier = this.#reported;
    if (status === earlier?.status) return;
    this.#reported = blocked && { status, end: this.#block(blocked, () => earlier?.end()) };
    if (!blocked) earlier?.end();
  }

  /**
   * pi reports `blocked` for as long as a blocking overlay is not done, so this opens one that is never seen. The
   * earlier one ends only `onBlocked`, or the status would flicker. Returns the function that ends it.
   */
  #block(blocked: Blocked, onBlocked: () => void): () => void {
    const ended = Promise.withResolvers<void>();
    // A guard's question arrives while the guard acts for its agent, and the overlay must not be diverted to that agent.
    notActing(() =>
      this.#ui.custom<void>(
        (_tui, _theme, _keys, done) => {
          void ended.promise.then(done);
          return { render: () => [], invalidate() {} };
        },
        {
          overlay: true,
          overlayOptions: { nonCapturing: true },
          blocked,
          onHandle(overlay) {
            overlay.hide();
            onBlocked();
          },
        },
      ),
    ).then(onBlocked, onBlocked);
    return ended.resolve;
  }
}
