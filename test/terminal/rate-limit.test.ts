import { test } from "vitest";
import { calls, create, scene } from "../../rig/scene.ts";
import { openScreen } from "../../rig/screen.ts";

test("the widget says who is rate-limited, by whom and for how long", async () => {
  const script = { root: [calls(create("a"))], a: { status: 429, text: "Try again in 10 minutes." } };
  const screen = await openScreen((await scene(script, { start: false })).home);
  await screen.submit("ROOT go");
  await screen.shows(/1 rate-limited[^]*a +rate-limited by rig \(9:5\d left\)/);
});
