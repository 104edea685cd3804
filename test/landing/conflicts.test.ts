// Conflicts that git leaves without markers, and agents that use git on a conflict.
import { rmSync } from "node:fs";
import { expect, test } from "vitest";
import { bash, calls, create, wait } from "../../rig/scene.ts";
import { delegate, put, reported } from "../../rig/talk.ts";
import { afterEdit, play, read } from "./kit.ts";

test("an agent that does nothing about a deletion fails, and the result names a binary file that gave way", async () => {
  const s = await play(
    (user) => ({
      root: [
        calls(create("editor", { apply: true }), create("remover", { apply: true }), wait("editor", "remover")),
        ...delegate("painter", { apply: true }),
      ],
      editor: [calls(put("a.txt", "A\n")), () => (rmSync(user.path("a.txt")), "Done.")],
      remover: [
        calls(bash("rm b.txt")),
        afterEdit(user, "b.txt", "MINE\n", "Done."),
        calls(bash("cat b.txt; rm b.txt")),
      ],
      painter: [calls(bash("printf '\\0A' > logo; touch new")), afterEdit(user, "logo", "\0MINE", "Done.")],
    }),
    { files: { "project/logo": "\0" } },
  );
  const painter = await reported(s, "painter");
  expect(await reported(s, "editor")).toMatch(/status="failed"[^]*markers are still in a\.txt/);
  expect(s.of("remover")[3].results[0]).toMatch(/^<{7} current-files.*\nMINE\n={7}\n>{7} your-work/);
  expect(painter).toMatch(/Applied: new\n[^]*Not landed: the changes to logo/);
  expect(painter).not.toContain("NOT APPLIED");
  expect(s.git("show", `${/the commit (\w+)/.exec(painter)[1]}:logo`)).toBe("\0A");
  expect(["a.txt", "b.txt", "logo"].map((name) => read(s, name))).toEqual([null, null, "\0MINE"]);
});

test("an agent that resets to before the merge takes out nothing that the user did", async () => {
  const s = await play((user) => ({
    root: delegate("a", { apply: true }),
    a: [
      calls(put("a.txt", "A\n")),
      afterEdit(user, "b.txt", "COMMITTED\n", calls(bash("true"))),
      () => (user.git("commit", "-qam", "Mine"), afterEdit(user, "a.txt", "MINE\n", "Done.")()),
      calls(bash("git reset --hard HEAD~1")),
      "The conflict is gone.",
      calls(bash("git reset --hard HEAD~1; echo A2 > a.txt")),
      "Now it is.",
      calls(put("a.txt", "BOTH\n")),
    ],
  }));
  expect(await reported(s, "a")).toContain("Applied: a.txt\n");
  expect(s.of("a")[5].fresh).toContain("markers are still in: a.txt");
  expect([read(s, "a.txt"), read(s, "b.txt")]).toEqual(["BOTH\n", "COMMITTED\n"]);
});
