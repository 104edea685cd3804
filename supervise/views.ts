import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import type { AutocompleteItem, AutocompleteProvider, Component } from "@earendil-works/pi-tui";
import { messageOf } from "../format.ts";
import type { Hosting } from "../host/lifecycle.ts";
import type { Services } from "../host/services.ts";
import { lazily } from "../system/lazy.ts";
import { MAIL_TYPE, type MailDetails } from "../session/receipts.ts";
import { hiddenCommandIn } from "./piped.ts";
import type { Card } from "./settled.ts";
import type { Place } from "./subcommand.ts";
import type { Terminal } from "./terminal.ts";

const COMMANDS = {
  agents: "See and drive the agents. Also run, stop, resume, limit and more: /agents help",
  "agent-stat": "Tokens, time and cost of every agent",
  split: "Open an agent to talk to until /handoff: [preset] [model] [--fork] [--worktree] [task]",
};
const TOOLS = /^((create|wait_for|check|list|terminate|message)_agent|ask_parent|handoff|team_(activate|delegate))$/;
const CARD_TYPE = "agent-card";

export type Command = keyof typeof COMMANDS;

const commandCode = (): Promise<typeof import("./commands.ts")> => lazily(() => import("./commands.ts"));
const mentionCode = (): Promise<typeof import("./mentions.ts")> => lazily(() => import("./mentions.ts"));

/** Puts agents and presets before files when a prompt starts with `@`. */
const withMentions = (services: Services, base: AutocompleteProvider): AutocompleteProvider => ({
  triggerCharacters: base.triggerCharacters,
  applyCompletion: (...args) => base.applyCompletion(...args),
  shouldTriggerFileCompletion: (...args) => base.shouldTriggerFileCompletion?.(...args) ?? true,
  async getSuggestions(lines, row, column, options) {
    const files = await base.getSuggestions(lines, row, column, options);
    const prefix = row === 0 ? /^@\S*$/.exec(lines[0]?.slice(0, column) ?? "")?.[0] : undefined;
    if (!prefix) return files;
    const items = (await mentionCode()).completeMention(services, prefix.slice(1));
    return items.length > 0 ? { prefix, items: [...items, ...(files?.prefix === prefix ? files.items : [])] } : files;
  },
});

/** Registers the views. They load once there is something to show, and only in the terminal. */
export function views(pi: ExtensionAPI, hosting: Hosting): void {
  let mode: ExtensionContext["mode"] | undefined;
  let terminal: Terminal | undefined;
  let load: (() => Promise<Terminal | undefined>) | undefined;
  let isWanted = false;
  let shown: Promise<void> | undefined;
  /** Letters that have a card of their own, and get no second one when the main conversation reads them. */
  const carded = new Set<string>();

  /** With a UI only the user's own results need showing here. A script is also told of every agent that has trouble. */
  function showResults(services: Services, ctx: ExtensionContext, signal: AbortSignal): void {
    const { state, commands, connection } = services;
    const showing = { ...services, ctx, cardType: CARD_TYPE };
    const later = (show: (module: typeof import("./settled.ts")) => void): void => {
      shown = lazily(() => import("./settled.ts"))
        .then(show)
        .catch((error: unknown) => connection.warn(messageOf(error)));
    };
    const unsubscribe = state.agents.subscribe((event) => {
      if (event.type !== "settled") return;
      const result = state.agents.tree.get(event.id)?.result;
      const isOwn = commands.isOwn(event.id);
      if (result && (isOwn || !ctx.hasUI)) later(({ showResult }) => showResult(showing, result, isOwn));
    });
    signal.addEventListener("abort", unsubscribe);
    const hasOwnMail = state.agents.unreadMail(state.root).some(({ from }) => commands.isOwn(from));
    if (hasOwnMail && ctx.mode === "tui") later(({ showMissedResults }) => showMissedResults(showing));
  }

  /** pi's renderers are synchronous, and may draw an old session before the session has started. */
  const whenLoaded = (make: (terminal: Terminal) => Component): Component => {
    let made: Component | undefined;
    return {
      invalidate: () => (made = undefined),
      render(width) {
        if (terminal) return (made ??= make(terminal)).render(width);
        isWanted = true;
        void load?.();
        return [];
      },
    };
  };

  hosting.onStart(async (services, ctx, signal) => {
    const { state, connection } = services;
    mode = ctx.mode;
    showResults(services, ctx, signal);
    if (mode !== "tui") return;
    const leaveCard = (details: MailDetails): void => pi.appendEntry(CARD_TYPE, details);
    let loading: Promise<Terminal | undefined> | undefined;
    load = () =>
      (loading ??= lazily(() => import("./terminal.ts"))
        .then(({ Terminal }) => (signal.aborted ? undefined : (terminal = new Terminal(services, leaveCard))))
        .catch((error: unknown) => {
          connection.warn(`The agent views did not load: ${messageOf(error)}`);
          return undefined;
        }));
    const unsubscribe = state.agents.subscribe(() => load?.());
    signal.addEventListener("abort", unsubscribe);
    ctx.ui.addAutocompleteProvider((base) => withMentions(services, base));
    if (isWanted || state.root.children.length > 0) await load();
  });

  pi.on("input", async (event) => {
    if (mode !== "tui" || event.source !== "interactive" || !event.text.startsWith("@")) return undefined;
    const { routeMention } = await mentionCode();
    return routeMention(await hosting.services(), event, await load?.());
  });

  const run = async (command: Command, args: string, given: Pick<Place, "ctx" | "piped">): Promise<void> => {
    const { runCommand } = await commandCode();
    await runCommand(command, args.trim(), { ...(await hosting.services()), ...given, terminal: await load?.() });
    await shown;
  };
  const complete = async (command: Command, typed: string): Promise<AutocompleteItem[]> =>
    (await commandCode()).completeCommand(command, typed, await hosting.services());
  for (const [command, description] of Object.entries(COMMANDS)) {
    pi.registerCommand(command, {
      description,
      handler: (args, ctx) => run(command as Command, args, { ctx }),
      getArgumentCompletions: (typed) => complete(command as Command, typed).catch(() => null),
    });
  }
  pi.on("input", async ({ text, source, images }, ctx) => {
    const hidden = !ctx.hasUI && source === "interactive" ? hiddenCommandIn(text) : undefined;
    if (!hidden) return undefined;
    // If another package has a command of the same name, only the description tells which is ours.
    const { description } = { ...pi.getCommands().find(({ name }) => name === hidden.name) };
    const command = Object.entries(COMMANDS).find(([, ours]) => ours === description)?.[0];
    if (!command) return undefined;
    if (images?.length)
      (await hosting.services()).connection.fail("A command takes no image. Name its file in the task.");
    else await run(command as Command, hidden.args, { ctx, piped: hidden.piped });
    return { action: "handled" };
  });
  pi.registerShortcut("alt+a", {
    description: "Open the agents",
    async handler() {
      await hosting.services();
      (await load?.())?.showTree(false);
    },
  });

  pi.registerMessageRenderer<MailDetails>(MAIL_TYPE, ({ details }, options) => {
    const mail = details?.mail.filter(({ id }) => !carded.has(id)) ?? [];
    return whenLoaded((loaded) => loaded.mail({ mail }, options));
  });
  pi.registerEntryRenderer<Card>(CARD_TYPE, ({ data }, options) => {
    if (!data?.isOwn) return whenLoaded((loaded) => loaded.mail(data, options));
    for (const { id } of data.mail) carded.add(id);
    return whenLoaded((loaded) => loaded.mail(data, { ...options, expanded: true }));
  });
  pi.registerToolRenderer((name, next) => {
    if (!TOOLS.test(name) || (mode && mode !== "tui")) return next();
    return {
      renderShell: "self",
      renderCall: (...call) => whenLoaded((loaded) => loaded.tool(name).renderCall(...call)),
      renderResult: (...result) => whenLoaded((loaded) => loaded.tool(name).renderResult(...result)),
    };
  });

  // This handler runs after the host's own handler, which has paused the agents by then.
  pi.on("session_shutdown", async ({ reason }) => {
    await shown;
    if (reason === "quit") terminal?.sayGoodbye();
  });
}
