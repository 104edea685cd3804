// Every view, fed awkward text, at every size.
import { setImmediate as tick } from "node:timers/promises";
import { stripTerminalSequences, visibleWidth } from "@earendil-works/pi-tui";
import * as fc from "fast-check";
import { expect, test } from "vitest";
import { NO_USAGE } from "../../domain.ts";
import { asLetter } from "../../prompts/mail.ts";
import { range } from "../../rig/script.ts";
import { reply, stage, toolTurn } from "../../rig/stage.ts";
import { callRenderers } from "../../supervise/calls.ts";
import { mailCards } from "../../supervise/cards.ts";
import { ChangesPage } from "../../supervise/changes-page.ts";
import { DrivePage } from "../../supervise/drive-page.ts";
import { helpPage, inspectPage } from "../../supervise/fact-pages.ts";
import { TreePage } from "../../supervise/tree-page.ts";
import { renderWidget } from "../../supervise/widget.ts";

const ESCAPES = [
  "\u001B[2J",
  "\u001B[5m",
  "\u001B]0;title\u0007",
  "\u001B]52;c;eA==\u001B\\",
  "\u009B2J",
  "\u001B",
  "\r",
  "\b",
  "\u202E",
  "&#27;[5m",
];
const WORDS = [
  "日本語のテキスト",
  "🙂",
  "👩‍👩‍👧",
  "é́",
  "\t",
  "\n",
  " ",
  "word",
  "# ",
  "```",
  "| a | b |\n|-|-|\n",
  `https://example.invalid/${"long/".repeat(45)}`,
];
const PIECES = [...ESCAPES, ...WORDS];
const texts = fc
  .array(fc.constantFrom(...PIECES), { minLength: 1, maxLength: 12 })
  .map((pieces) => `x${pieces.join("")}`);

/** The theme's colours and styles, links, and pi's marks for the cursor. Blinking is none of them. */
// oxlint-disable-next-line no-control-regex
const OUR_OWN = /\u001B\[(?!5m)[\d;]*m|\u001B\]8;;[^\u0007\u001B]*(\u0007|\u001B\\)|\u001B_pi:[/\w]+\u0007/g;

function faultsIn(lines, width) {
  return lines.filter(
    (line) =>
      visibleWidth(line) > width ||
      /[\p{Cc}\u202E]/u.test(line.replace(OUR_OWN, "")) ||
      line.includes("cannot be shown"),
  );
}

/** A stage with an agent in each state, all speaking `text`, and a function that draws every view of it. */
async function crowded(text) {
  const s = stage();
  const { supervisor, dialogs, board, screen } = s;
  const named = (name, spec = {}, parent?) =>
    s.spawn({ name: name + text, prompt: text, model: text, ...spec }, parent);
  const lead = await named("lead", { budget: 2, group: text });
  let deep = lead;
  for (const depth of range(8)) deep = await named(`d${depth}`, {}, deep);
  const [asker, typist, failed, done] = [await named("a"), await named("t"), await named("f"), await named("ok")];
  await named("later", { after: [lead.id] });
  s.say(lead, [
    { role: "user", content: text, timestamp: 0 },
    reply({ type: "thinking", thinking: text }),
    ...toolTurn("1", text, "bash", { command: text }, text),
    ...toolTurn("2", text, "edit", { path: text, edits: [] }, text, { diff: `-1 ${text}\n+1 ${text}` }),
    ...toolTurn("3", text, "write", { path: text, content: text }, text),
    ...toolTurn("4", text, text, { [text]: text }, text),
    ...toolTurn("5", text, "create_agent", { name: text, prompt: text }, text, { notes: [text] }),
  ]);
  s.send(lead, { type: "progress", progress: { activity: text } });
  s.send(lead, { type: "noted", facts: { stderr: text, processExit: text } });
  s.send(lead, { type: "detail", detail: { kind: "reply", message: reply({ type: "text", text }) } });
  s.send(deep, { type: "progress", progress: { delay: text } });
  s.send(deep, { type: "usage", usage: { ...NO_USAGE, input: 5e6, cost: 0.001, unpriced: true } });
  for (const agent of [failed, done]) s.send(agent, { type: "changed", file: { path: text, added: 1, removed: 2 } });
  for (const agent of [lead, done]) await supervisor.message(agent.id, text, { author: "person", followUp: true });
  s.send(failed, { type: "exit", exit: { kind: "fatal", cause: text, output: text } });
  s.send(done, { type: "exit", exit: { kind: "handoff", output: text } });
  const { signal } = new AbortController();
  void dialogs.ask(asker, { kind: "select", title: text, options: range(9).map((n) => n + text) }, signal);
  void dialogs.ask(typist, { kind: "editor", title: text, prefill: text }, signal);
  await tick();

  const mail = [
    ...[failed, done].map(({ result }) => asLetter({ ...result, notes: [text], unread: [failed.result] })),
    { id: "q", from: asker.id, kind: "question", name: asker.name, text },
  ];
  const stopping = new TreePage(screen, false);
  stopping.handleInput("x");
  const pages = [
    ...[lead, deep, failed, asker].map((agent) => new DrivePage(screen, agent)),
    ...[asker, typist].map((agent) => new DrivePage(screen, agent, true)),
    stopping,
    new TreePage(screen, true),
    new ChangesPage(screen, lead),
    inspectPage(screen, lead),
    helpPage(screen),
  ];
  board.memory.lastViewed = lead;
  const draw = (width, rows, expanded) => {
    s.size.rows = rows;
    screen.display.expanded = expanded;
    const context = { expanded, outputPad: 1, isError: expanded };
    const tool = callRenderers(board, "message_agent");
    const inline = [
      mailCards(board, mail, context),
      mailCards(
        board,
        range(12).map((n) => asLetter({ ...[failed, done][n % 2].result })),
        context,
      ),
      tool.renderCall({ id: text, message: text, budget: text }, board.theme, context),
      tool.renderResult({ content: [{ type: "text", text }] }, context, board.theme, context),
    ];
    const screens = pages.map((page) => (screen.push(page), screen.render(width)));
    expect(screens.map(({ length }) => length)).toEqual(pages.map(() => rows));
    const widget = renderWidget(board, width, rows);
    expect(widget.length).toBe(width < 60 || rows < 24 ? 1 : rows < 30 ? 4 : 5);
    expect(faultsIn([...widget, ...screens.flat(), ...inline.flatMap((each) => each.render(width))], width)).toEqual(
      [],
    );
    return screens;
  };
  return { ...s, draw };
}

test("at every width from 1 to 200, no line is too wide, none holds an agent's escape, and the way out shows", async () => {
  await using s = await crowded(PIECES.join(""));
  for (const width of range(200)) {
    const screens = s.draw(width + 1, 30, width % 2 === 0);
    if (width >= 20) for (const lines of screens) expect(stripTerminalSequences(lines.at(-1))).toMatch(/esc/);
  }
});

test("the same holds for any mix of text, at any height", async () => {
  const sizes = fc.array(fc.tuple(fc.integer({ min: 1, max: 200 }), fc.integer({ min: 1, max: 50 }), fc.boolean()), {
    minLength: 4,
    maxLength: 4,
  });
  const property = fc.asyncProperty(texts, sizes, async (text, frames) => {
    await using s = await crowded(text);
    for (const frame of frames) s.draw(...frame);
  });
  await fc.assert(property, { seed: 3, numRuns: 40, endOnFailure: true });
});
