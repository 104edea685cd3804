// Checks and landings with every runner, through real pi.
import { expect, test } from "vitest";
import { bash, calls, create, wait } from "../../rig/scene.ts";
import { delegate, put, reported, resultOf, tell } from "../../rig/talk.ts";
import { type Prepare, afterEdit, branchIn, play, read, runCommand } from "./kit.ts";

export function landingContract(runner: string, setUp?: Prepare) {
  test(`${runner}: a failed check and a conflict go back to the agent, and only its checked work lands`, async () => {
    const verify = "echo LITTER > report.xml; echo LITTER >> b.txt; test -e made || { echo NOT-$((6*7)); false; }";
    const s = await play(
      (user) => ({
        root: delegate("a", { runner, apply: true, verify }),
        a: [
          calls(put("a.txt", "A\n")),
          "All tests pass.",
          calls(bash("ls; cat b.txt; touch made")),
          afterEdit(user, "a.txt", "MINE\n", "It works now."),
          calls(bash("cat a.txt; sed -i '/^[<>]/d' a.txt")),
          "The divider is fine.",
          calls(put("a.txt", "MINE and A\n")),
        ],
      }),
      {},
      setUp,
    );
    const result = await reported(s, "a");
    const heard = s.of("a").map(({ fresh }) => fresh);
    expect(heard[2]).toContain("NOT-42");
    expect(heard[3]).not.toMatch(/LITTER|report/);
    expect(heard[4]).toMatch(/conflict with yours in: a\.txt/);
    expect(heard[5]).toMatch(/<{7}.*\nMINE\n={7}\nA\n>{7}/);
    expect(heard[6]).toMatch(/markers are still in: a\.txt/);
    expect(result).toMatch(/status="done"[^]*\nVerified: echo LITTER.*\nApplied: a\.txt, made\n/);
    expect(result).not.toMatch(/NOT APPLIED|All tests pass/);
    expect(s.git("status", "--porcelain")).toBe(" M a.txt\n?? made\n");
    expect([read(s, "a.txt"), s.of("root").length]).toEqual(["MINE and A\n", 3]);

    runCommand(s, result, "To undo that");
    expect([read(s, "a.txt"), read(s, "made")]).toEqual(["MINE\n", null]);
  });

  test(`${runner}: a nested agent lands in its parent's worktree, with one run slot`, async () => {
    const options = { runner, apply: true, verify: "! grep -q BAD a.txt b.txt" };
    const s = await play(
      () => ({
        root: delegate("a", { ...options, spawning: true }),
        a: [calls(create("b", options), wait("b")), calls(bash("cat b.txt"), put("a.txt", "A\n"))],
        b: [calls(put("b.txt", "B\n"))],
      }),
      { settings: { agentTree: { maxRunning: 1 } } },
      setUp,
    );
    expect(await reported(s, "a")).toMatch(/\nApplied: a\.txt, b\.txt\n/);
    expect(resultOf(s.of("a")[1].fresh, "b")).toMatch(/\nApplied: b\.txt\n/);
    expect(s.of("a")[2].results[0]).toBe("B\n");
    expect([read(s, "a.txt"), read(s, "b.txt")]).toEqual(["A\n", "B\n"]);
  });

  test(`${runner}: a message brings the current files to an agent whose work conflicts`, async () => {
    const s = await play(
      (user) => ({
        root: [...delegate("a", { runner, worktree: true }), calls(tell("a", "Bring it up to date."), wait("a"))],
        a: [
          calls(put("a.txt", "A\n")),
          afterEdit(user, "a.txt", "MINE\n", "FIRST"),
          "Nothing to do.",
          calls(bash("cat a.txt; echo BOTH > a.txt")),
        ],
      }),
      {},
      setUp,
    );
    await s.told("RESULT-a.");
    const [, , told, missed, shown] = s.of("a").map(({ fresh }) => fresh);
    expect(told).toMatch(/Bring it up to date[^]*conflict with yours in: a\.txt/);
    expect(missed).toContain("markers are still in: a.txt");
    expect(shown).toMatch(/MINE\n={7}\nA/);
    expect(read(s, "a.txt")).toBe("MINE\n");
    runCommand(s, await reported(s, "a"), "To apply them");
    expect(read(s, "a.txt")).toBe("BOTH\n");
  });

  test(`${runner}: without apply too, the check sees all of the branch's work and adds none`, async () => {
    const s = await play(
      () => ({
        root: delegate("a", { runner, worktree: true, verify: "touch litter; ! test -e bad" }),
        a: [calls(bash("touch bad; git stash -u")), "Done.", calls(bash("mv bad good"))],
      }),
      {},
      setUp,
    );
    const result = await reported(s, "a");
    expect(result).toContain("Verified: ");
    expect(s.git("diff", "--name-only", "HEAD", branchIn(result))).toBe("good\n");
  });
}
