import type { Theme } from "@earendil-works/pi-coding-agent";
import { counted, formatDuration, formatState, someOf, spendOf } from "../format.ts";
import { type TreeAgent, configOf, directoryOf } from "../host/config.ts";
import { tiesOf, trailOf, wholeCauseOf } from "./looks.ts";
import { TextPage } from "./pager.ts";
import type { Page, Screen } from "./screen.ts";
import { backHint, dotted, fit, keyOf, widest, wrap } from "./text.ts";

/** The pages that only list facts: an agent's, and the keys. */

type Fact = [label: string, value: string | false | undefined];

function factLines(theme: Theme, facts: Fact[], width: number): string[] {
  const given = facts.filter((fact): fact is [string, string] => Boolean(fact[1]));
  const labelWidth = Math.min(widest(given.map(([label]) => label)) + 2, Math.floor(width / 2));
  return given.flatMap(([label, value]) =>
    wrap(value, width - labelWidth).map(
      (line, row) => theme.fg("muted", fit(row === 0 ? label : "", labelWidth)) + line,
    ),
  );
}

/** Whether the shell of an agent in a worktree is kept from writing the checkout. Undefined for other agents. */
export function sandboxOf({ facts: { sandbox } }: TreeAgent): string | undefined {
  return sandbox && (sandbox.isOn ? "on" : `off: ${sandbox.problem}`);
}

export function inspectPage(screen: Screen, agent: TreeAgent): Page {
  const { board } = screen;
  const { state, theme } = board;
  const { spec, facts, currentTask } = agent;
  const config = configOf(agent);
  const { shared, included } = state.userExtensions();
  const loaded = [...included.map(({ path }) => path), ...config.extensions];
  return new TextPage(screen, `Inspect ${trailOf(agent)}`, (width) =>
    factLines(
      theme,
      [
        ["State", dotted(formatState(agent), agent.id, tiesOf(board, agent))],
        ["Cause", agent.status !== "done" && agent.status === agent.result?.status && wholeCauseOf(agent.result)],
        ["Model", dotted(agent.model, config.thinking && `thinking ${config.thinking}`)],
        ["Fallbacks", spec.fallbackModels?.join(", ")],
        ["Preset", dotted(config.preset, `${config.runner} runner`, config.fork && "fork")],
        [
          "Spent",
          dotted(spendOf(agent), counted(currentTask.turns, "turn") + (spec.maxTurns ? ` of ${spec.maxTurns}` : "")),
        ],
        ["Timeout", spec.timeoutSeconds !== undefined && formatDuration(spec.timeoutSeconds * 1000)],
        ["Directory", directoryOf(agent)],
        ["Branch", facts.worktree?.branch],
        ["Check", config.contract?.verify],
        ["Lands", config.apply && "by itself, once it is done"],
        ["Sandbox", sandboxOf(agent)],
        ["Tools", someOf(config.tools, 200) || "none"],
        ["Skills", config.skills && (config.skills.join(", ") || "none")],
        ["Extensions", [...shared.map(({ path }) => path), ...loaded].join("\n") || "none"],
        ["Restarts", String(currentTask.restarts)],
        ["Process", facts.processExit],
        ["Stderr", facts.stderr?.trimEnd()],
        ["Transcript", state.transcripts.pathOf(agent)],
        ["Task", spec.prompt],
      ],
      width,
    ),
  );
}

export function helpPage(screen: Screen): Page {
  const { theme } = screen.board;
  const sections: Record<string, Fact[]> = {
    "In the tree": [
      [`${keyOf("tui.select.up")} ${keyOf("tui.select.down")}`, "Move"],
      [keyOf("tui.select.confirm"), "Drive the agent, or answer it"],
      [`← ${keyOf("app.tree.foldOrUp")}`, "Fold"],
      [`→ ${keyOf("app.tree.unfoldOrDown")}`, "Unfold"],
      ["x", "Stop it and the agents under it"],
      ["d", "Changes. There, x discards a worktree"],
      ["a A", "Land its worktree, or all that wait"],
      ["s", "Send its conflicts back to it"],
      ["u", "Undo its landing"],
      ["i", "Inspect"],
      ["/", "Filter by name, task, state, preset or model"],
      ["h", "Hide or show the agents that have ended"],
      ["r", "Resume the paused agents, and those whose cap was raised"],
      [keyOf("tui.input.tab"), "Costs, and back"],
    ],
    "Driving an agent": [
      [keyOf("tui.input.submit"), "Steer it, or continue it"],
      [keyOf("app.message.followUp"), "Follow up after its turn"],
      [keyOf("app.message.dequeue"), "Take queued messages back"],
      [keyOf("app.clear"), "Clear the draft; when empty, interrupt"],
      ["/handoff [note]", "End it, and return it to its parent"],
      ["/model [name]", "Switch its model"],
      ["@file", "Complete the name of one of its files"],
      ["!command", "Run in its directory; with !! it is not told"],
      [`${keyOf("app.tools.expand")} ${keyOf("app.thinking.toggle")}`, "Tool output, thinking"],
      [`${keyOf("tui.select.pageUp")} ${keyOf("tui.select.pageDown")}`, "Scroll"],
      [keyOf("tui.altScreen.bottom"), "Follow the end"],
      ["shift+↑ shift+↓", "Switch agent"],
      [backHint()[0], "Back. An interrupted agent goes on with its task"],
    ],
    "In the main editor": [
      [`${keyOf("tui.editor.cursorDown")} alt+a`, "Open the agents"],
      ["@name message", "Message an agent"],
      ["@preset task", "Start a preset"],
      ["/split [task]", "Start an agent of your own"],
      ["/agents help", "List every command"],
    ],
  };
  return new TextPage(screen, "Keys", (width) =>
    Object.entries(sections)
      .flatMap(([title, keys]) => [
        "",
        theme.fg("accent", title),
        ...factLines(
          theme,
          keys.map(([key, does]) => [key.padEnd(15), does]),
          width,
        ),
      ])
      .slice(1),
  );
}
