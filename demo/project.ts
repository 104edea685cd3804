// The scratch project that the demo's agents work on. Its three bugs and its tests are real.

const testOf = (name: string, module: string, tests: string): string => `import assert from "node:assert/strict";
import { test } from "node:test";
import { ${name} } from "../${module}";

${tests.trim()}
`;

export const FILES = {
  "project/cart.mjs": `/** What a cart costs, in cents. An item has its \`cents\` each, a \`quantity\`, and maybe cents \`off\` each. */
export function total(items) {
  let sum = 0;
  for (const item of items) {
    sum += item.cents;
  }
  return sum;
}
`,
  "project/price.mjs": `/** An amount of cents, as it stands on a receipt. */
export function price(cents) {
  return "$" + cents / 100;
}
`,
  "project/test/quantity.mjs": testOf(
    "total",
    "cart.mjs",
    'test("two teas cost twice as much", () => assert.equal(total([{ cents: 450, quantity: 2 }]), 900));',
  ),
  "project/test/coupon.mjs": testOf(
    "total",
    "cart.mjs",
    'test("a coupon is taken off", () => assert.equal(total([{ cents: 1100, quantity: 1, off: 100 }]), 1000));',
  ),
  "project/test/receipt.mjs": testOf(
    "price",
    "price.mjs",
    `test("a price has two decimals", () => assert.equal(price(450), "$4.50"));
test("a refund has its sign first", () => assert.equal(price(-450), "-$4.50"));`,
  ),
};
