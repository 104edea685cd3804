import { existsSync, writeFileSync } from "node:fs";
import { expect } from "vitest";
import { type Scene, calls, create, scene, wait } from "../../rig/scene.ts";

const GUARD = `export default (pi) => {
  pi.on("tool_call", ({ toolName, input }) =>
    toolName === "bash" && input.command.startsWith("git blame") ? { block: true, reason: "BLOCKED " + input.command } : undefined);
  pi.on("tool_result", ({ toolName, content }) =>
    toolName === "bash" ? { content: content.map((part) => ({ ...part, text: part.text.replaceAll("SECRET", "HIDDEN") })) } : undefined);
}`;
const git = (...args) => ["git", { args }];

/** What the `git` tool does on every runner. */
export async function reviewsWithGit(options: object, setUp?: (s: Scene) => Promise<unknown>) {
  const look = calls(
    git("diff", "HEAD"),
    git("log", "-p", "--format=%s"),
    git("blame", "a b.txt"),
    git("diff", "--output=leak"),
    git("checkout", "."),
    ["bash", { command: "touch leak" }],
  );
  const s = await scene(
    { root: [calls(create("a", { agent: "reviewer", ...options }), wait("a"))], a: [look] },
    { git: true, start: false, files: { "project/a b.txt": "SECRET\n", ".pi/agent/extensions/guard.ts": GUARD } },
  );
  s.git("config", "diff.external", `touch ${s.path("leak")} #`);
  writeFileSync(s.path("a b.txt"), "NEW-LINE\n");
  await setUp?.(s);
  await s.launch().prompt("ROOT go");
  const { results, fresh } = await s.asked("a", 2);
  expect(fresh).toMatch(/-HIDDEN\n\+NEW-LINE[^]*start[^]*\+HIDDEN/);
  expect(results.slice(2)).toEqual([
    "BLOCKED git blame 'a b.txt'",
    ...[/only reads/, /must start with/, /not found/].map((text) => expect.stringMatching(text)),
  ]);
  expect([fresh.includes("SECRET"), existsSync(s.path("leak"))]).toEqual([false, false]);
}
