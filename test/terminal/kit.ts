// A stage with a keyboard, and a clock that only the keys move.
import { setImmediate as tick } from "node:timers/promises";
import { stripTerminalSequences } from "@earendil-works/pi-tui";
import { onTestFinished, vi } from "vitest";
import { stage } from "../../rig/stage.ts";
import { renderWidget } from "../../supervise/widget.ts";

export const [ENTER, ESC, UP, DOWN, RIGHT, LEFT] = ["\r", "\u001B", "\u001B[A", "\u001B[B", "\u001B[C", "\u001B[D"];
export const [PAGE_UP, PAGE_DOWN, FOLLOW, NEXT_AGENT, END] = [
  "\u001B[5~",
  "\u001B[6~",
  "\u001B[1;5F",
  "\u001B[1;2B",
  "\u001B[F",
];

export function seated() {
  const s = stage();
  let now = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => now);
  onTestFinished(() => (clock.mockRestore(), s[Symbol.asyncDispose]()));
  const text = (width = 80) => stripTerminalSequences(s.screen.render(width).join("\n"));
  const pressEvery = async (ms, ...keys) => {
    for (const key of keys) {
      text();
      now += ms;
      s.screen.handleInput(key);
      await tick();
    }
  };
  const ask = async (agent, dialog) => {
    const asking = { answer: "none", withdrawal: new AbortController() };
    void s.dialogs.ask(agent, dialog, asking.withdrawal.signal).then((answer) => (asking.answer = answer));
    await tick();
    return asking;
  };
  const widget = () => stripTerminalSequences(renderWidget(s.board, 80, s.size.rows).join("\n"));
  return { ...s, text, ask, widget, pressEvery, press: (...keys) => pressEvery(1000, ...keys) };
}

export const RISKY = { kind: "confirm", title: "Run it?", message: "rm -rf build" };
