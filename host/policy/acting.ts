/**
 * While one of the user's live extensions handles an agent's call, it acts for that agent. Its `pi` object is still the
 * main conversation's, so actions that would change that conversation are redirected to the agent, or dropped.
 */
import { AsyncLocalStorage } from "node:async_hooks";
import type { ExtensionAPI, ExtensionContext, ExtensionRuntime } from "@earendil-works/pi-coding-agent";
import { type DialogTarget, dialogsFor } from "../../session/dialogs.ts";
import { ACTIONS, DIALOGS, actionsOf } from "../../session/pi-private.ts";
import type { Self } from "../../session/self.ts";

/** One call into the user's extensions on an agent's behalf. */
export interface Acting extends DialogTarget {
  self: Self;
  /** Replacements for the main conversation's actions. The others, such as `appendEntry`, stay as they are. */
  actions: Partial<Pick<ExtensionRuntime, Action>>;
  /** Set if commands that the extension starts need another directory or environment. */
  processes?: {
    /** The directory that pi's extensions are bound to. */
    projectDir: string;
    /** Added to the environment, so that the agent's processes end with it. */
    marks?: NodeJS.ProcessEnv;
    isTool?: boolean;
  };
  aborts?: boolean;
  /**
   * The call has returned. Work that it left running now acts on the main conversation, but keeps the agent's
   * directory.
   */
  isOver?: boolean;
}

type Action = (typeof ACTIONS)[number];

/** The storage is global because a host outlives `/reload`, and must share it with the next load. */
const STORAGE = Symbol.for("pi-supervisor-tree.acting");
const storage = ((globalThis as Record<symbol, AsyncLocalStorage<Acting>>)[STORAGE] ??= new AsyncLocalStorage());

export function currentActing(): Acting | undefined {
  const acting = storage.getStore();
  return acting?.isOver ? undefined : acting;
}

/** The call that the running code stems from, even if that call has returned. */
export const originalActing = (): Acting | undefined => storage.getStore();

export async function actFor<Value>(acting: Acting, work: () => Promise<Value>): Promise<Value> {
  try {
    return await storage.run(acting, work);
  } finally {
    acting.isOver = true;
  }
}

/** Runs `work` outside any agent's call. Use it wherever an extension calls into this package. */
export const notActing = <Value>(work: () => Value): Value => storage.exit(work);

type Callable = (...args: unknown[]) => unknown;

const diverted = new WeakSet<object>();

/** Wraps these methods of `owner`, so that their replacements run while an extension acts for an agent. */
function divert<Name extends string>(
  owner: Record<Name, unknown>,
  names: readonly Name[],
  standInsOf: (acting: Acting) => Partial<Record<Name, unknown>>,
): void {
  if (diverted.has(owner)) return;
  diverted.add(owner);
  for (const name of names) {
    const original = owner[name];
    owner[name] = (...args: unknown[]): unknown => {
      const acting = currentActing();
      const method = ((acting && standInsOf(acting)[name]) ?? original) as Callable;
      return notActing(() => method(...args));
    };
  }
}

/** The dialogs are diverted too, since a guard may ask with a context that it has kept since the session began. */
export function divertActions(ctx: ExtensionContext): void {
  divert(actionsOf(ctx), ACTIONS, ({ actions }) => actions);
  divert(ctx.ui, DIALOGS, dialogsFor);
}

/**
 * A `pi` whose actions always reach the main conversation. This package would otherwise be diverted like any extension.
 */
export function undiverted(pi: ExtensionAPI): ExtensionAPI {
  const entries = ACTIONS.map((name): [string, Callable] => [
    name,
    (...args) => notActing(() => (pi[name] as Callable)(...args)),
  ]);
  return { ...pi, ...Object.fromEntries(entries) };
}
