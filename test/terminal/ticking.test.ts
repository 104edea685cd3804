import { expect, onTestFinished, test, vi } from "vitest";
import { stage } from "../../rig/stage.ts";
import { Terminal } from "../../supervise/terminal.ts";

test("clocks move once a second while an agent is live, and nothing ticks when none is", async () => {
  await using s = stage();
  const agent = await s.spawn({ name: "a" });
  const { pi, ctx } = s.services.connection.now;
  const requestRender = vi.fn();
  const listen = () => () => {};
  const setWidget = (_key, make) => make({ requestRender }, s.board.theme);
  Object.assign(pi, { on: listen });
  Object.assign(ctx, { ui: { setWidget, onTerminalInput: listen, addAutocompleteProvider: listen } });
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "setInterval", "clearInterval"] });
  onTestFinished(() => void vi.useRealTimers());

  expect(new Terminal(s.services, () => {})).toBeDefined();
  for (let n = 0; n < 100; n++) s.send(agent, { type: "progress", progress: { activity: `${n}` } });
  await vi.advanceTimersByTimeAsync(5000);
  expect(requestRender).toHaveBeenCalledTimes(5);
  await s.supervisor.stop(["a"]);
  await vi.advanceTimersByTimeAsync(100);
  requestRender.mockClear();
  await vi.advanceTimersByTimeAsync(60_000);
  expect([requestRender.mock.calls.length, vi.getTimerCount()]).toEqual([0, 0]);
});
