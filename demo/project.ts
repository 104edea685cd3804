// The scratch project that the demo's team works on. Its bug and its tests are real.

export const TEST_FILE = "cart.test.mjs";

export const FILES = {
  ".pi/agent/extensions/guard.ts": `export default (pi) =>
  pi.on("tool_call", async ({ toolName, input }, { ui }) => {
    if (toolName !== "bash" || !input.command.includes("rm -rf")) return;
    if (!(await ui.confirm("Dangerous command:", input.command))) return { block: true, reason: "Not allowed." };
  });
`,
  "project/build/cart.old.txt": "A stale build.\n",
  "project/cart.mjs": `/** What a cart costs, in cents, after a discount in percent. */
export function total(items, discount = 0) {
  let cents = 0;
  for (let i = 1; i < items.length; i++) {
    cents += items[i].cents * items[i].quantity;
  }
  return Math.round(cents * (1 - discount / 100));
}
`,
  [`project/${TEST_FILE}`]: `import assert from "node:assert/strict";
import { test } from "node:test";
import { total } from "./cart.mjs";

const tea = { cents: 450, quantity: 2 };
const mug = { cents: 1100, quantity: 1 };

test("an empty cart is free", () => assert.equal(total([]), 0));
test("every item is charged", () => assert.equal(total([tea, mug]), 2000));
test("a discount covers the whole cart", () => assert.equal(total([tea, mug], 10), 1800));
`,
};
