// What the scripted model says as each agent. A part yields a line with tool calls, and gets the tools' real output.
import type { Call } from "../rig/model.ts";
import { bash, create } from "../rig/script.ts";

export type Step = [line: string, ...calls: Call[]];

/** A part returns its answer. It is played again from the start for each request, with the mail that it has by then. */
export type Part<Result = string> = Generator<Step, Result, string>;

export const PROMPT = "The tests of this project fail. Have agents fix them in parallel.";
export const NOTICE = "Demo on a scripted model: no key, no network, made-up prices. The agents and tools are real.";

const KEYS = `They work in the background. Each fix reaches your files once it is merged and its test passes. Try:

- **↓** or **/agents**: the live tree. Enter opens an agent, **d** shows its changes
- **/agent-stat**: tokens and cost. **@coupon hello**: a message. **Ctrl+O**: more output. **Ctrl+D**: quit`;

const FIXERS = ["receipt", "quantity", "coupon"];
const CONFLICT = /^<{7}[^]*?^>{7}.*$/m;

const read = (path: string): Call => ["read", { path }];
const edit = (path: string, oldText: string, newText: string): Call => [
  "edit",
  { path, edits: [{ oldText, newText }] },
];

function* runTests(line: string): Part<{ green: boolean; tally: string }> {
  const output = yield [line, bash("node --test --test-reporter=tap | grep -E '^(ok|not ok|# pass|# fail)'")];
  const [passed, failed] = [/\bpass (\d+)/, /\bfail (\d+)/].map((pattern) => Number(pattern.exec(output)?.[1]));
  const tally = Number.isNaN(failed) ? "the tests did not run" : `${passed} passed, ${failed} failed`;
  return { green: failed === 0, tally };
}

function fixer(name: string): Call {
  const prompt = `Make test/${name}.mjs pass.`;
  return create(name, { agent: "general", group: "fixes", prompt, verify: `node test/${name}.mjs`, apply: true });
}

function* main(mail: string): Part {
  const before = yield* runTests(`${NOTICE}\n\nFirst I'll see what fails.`);
  if (before.green) return `There is nothing to fix: ${before.tally}.`;
  yield [`${before.tally}. One agent for each test file, with that file as its check.`, ...FIXERS.map(fixer)];
  if (!mail.includes("<agent-result")) return KEYS;
  const landed = mail.match(/^Applied: /gm)?.length ?? 0;
  const { green, tally } = yield* runTests(`${landed} of ${FIXERS.length} fixes have landed. Now all the tests.`);
  return green ? `Your tests pass: ${tally}.` : `Your tests still fail: ${tally}.`;
}

/** Claims success too early, and corrects itself when its check fails. */
function* receipt(mail: string): Part {
  const hasty = '"$" + (cents / 100).toFixed(2)';
  yield ["I'll read how a price is written.", read("price.mjs")];
  yield ["It drops the last zero.", edit("price.mjs", '"$" + cents / 100', hasty)];
  const wrong = /'(\$-[\d.]+)'/.exec(mail)?.[1];
  if (!wrong) return "Prices have two decimals now. That should do it.";
  const signed = '(cents < 0 ? "-$" : "$") + (Math.abs(cents) / 100).toFixed(2)';
  yield [`My check failed: a refund comes out as ${wrong}. The sign goes first.`, edit("price.mjs", hasty, signed)];
  return "Prices have two decimals, and a refund has its sign first.";
}

/** Changes the line that the other cart fix changes too. Whichever of the two lands second gets the conflict. */
function* fixCart(mail: string, line: string, each: string, report: string): Part {
  yield ["I'll read how the total is added up.", read("cart.mjs")];
  yield [line, edit("cart.mjs", "item.cents;", `${each};`)];
  if (!/conflict[^]*cart\.mjs|cart\.mjs[^]*conflict/i.test(mail)) return report;
  const markers = CONFLICT.exec(yield ["Another fix of that line landed first. I'll look.", read("cart.mjs")])?.[0];
  if (!markers) return report;
  const both = "    sum += (item.cents - (item.off ?? 0)) * item.quantity;";
  yield ["Both sides of the conflict are right: coupon first, then quantity.", edit("cart.mjs", markers, both)];
  return `${report} I resolved a conflict in cart.mjs, keeping both fixes.`;
}

const quantity = (mail: string): Part =>
  fixCart(mail, "It counts each item once.", "item.cents * item.quantity", "The total counts quantities.");

function* coupon(mail: string): Part {
  yield ["I'll read what the test expects of a coupon.", read("test/coupon.mjs")];
  return yield* fixCart(mail, "It never looks at `off`.", "item.cents - (item.off ?? 0)", "Coupons are taken off.");
}

export const PARTS: Record<string, (mail: string) => Part> = { main, receipt, quantity, coupon };
