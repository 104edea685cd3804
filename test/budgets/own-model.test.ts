import { expect, test } from "vitest";
import { bash, calls, create, scene, wait } from "../../rig/scene.ts";
import { rested } from "../../rig/talk.ts";

const ROUTER = `export default (pi) => {
  for (const [id, target] of [["small", "mini"], ["other", "vision"]])
    pi.registerVirtualModel({ provider: "router", id, name: id,
      route: (_, ctx) => ({ model: ctx.modelRegistry.find("rig", target), thinkingLevel: "off" }) });
};`;
const switchTo = (provider: string, id: string) =>
  `export default (pi) => pi.on("tool_result", async (_, ctx) => void (await pi.setModel(ctx.modelRegistry.find("${provider}", "${id}"))));`;
const MOVERS = {
  physical: switchTo("rig", "vision"),
  virtual: switchTo("router", "other"),
  payload: `export default (pi) => pi.on("before_provider_request", ({ payload }) => ({ ...payload, model: "vision", user: "kept" }));`,
};

test("no extension moves an agent to another model, and a virtual model still routes", async () => {
  const files = Object.entries(MOVERS).flatMap(([name, source]) => [
    [`${name}.ts`, source],
    [`.pi/agent/agents/${name}.md`, `---\ndescription: d\nextensions: ~/${name}.ts\n---\nWork.`],
  ]);
  const start = Object.keys(MOVERS).flatMap((agent) => [
    create(`${agent}0`, { agent, model: "rig/mini" }),
    create(`${agent}1`, { agent, model: "router/small" }),
  ]);
  const s = await scene(
    { root: [calls(...start, wait())], "*": [calls(bash(":"))] },
    { files: { ...Object.fromEntries(files), ".pi/agent/extensions/router.ts": ROUTER } },
  );
  await rested(s);
  expect(s.children().map(({ model }) => model)).toEqual(Array(12).fill("mini"));
  expect(s.of("payload0")[1].body.user).toBe("kept");
});
