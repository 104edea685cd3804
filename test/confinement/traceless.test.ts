// The calls of `write` and `edit` are told from commands, through real pi.
import { writeFileSync } from "node:fs";
import { expect, test } from "vitest";
import { bash, calls } from "../../rig/scene.ts";
import { delegate, put, reported } from "../../rig/talk.ts";
import { lines } from "../workspace/repository.ts";
import { play, read } from "./contract.ts";

const edit = (path, oldText, newText) => calls(["edit", { path, edits: [{ oldText, newText }] }]);

test.each(["local", "process"])(
  "%s: a blind edit keeps the user's, and a deliberate one replaces it",
  async (runner) => {
    const s = await play(
      () => ({
        root: delegate("a", { apply: true, runner }),
        a: [
          calls(bash("git show HEAD~:blind > blind")),
          edit("blind", "9", "fix"),
          edit("meant", "mine", "2"),
          edit("meant", "9", "fix"),
          calls(put("draft", "paid\n")),
          calls(bash("mv draft built")),
        ],
      }),
      { files: { "project/blind": lines(), "project/meant": lines() } },
      ({ path }) => ["blind", "meant"].forEach((name) => writeFileSync(path(name), lines({ 2: "mine" }))),
    );
    expect(await reported(s, "a")).toContain("uncommitted edits out of blind.");
    expect(["blind", "meant", "built"].map((name) => read(s, name))).toEqual([
      lines({ 2: "mine", 9: "fix" }),
      lines({ 9: "fix" }),
      "paid\n",
    ]);
  },
);
