import { expect, test } from "vitest";
import { bash, calls } from "../../rig/scene.ts";
import { delegate, reported } from "../../rig/talk.ts";
import { confinementContract, play } from "../confinement/contract.ts";
import { equip } from "./stage.ts";

// The worker is on this machine, so the user's checkout is within its reach.
confinementContract("remote", (s) => equip(s, [{}]));

test("no copied file goes to a worker", async () => {
  const a = [calls(bash("ls -A"))];
  const s = await play(
    () => ({ root: delegate("a", { runner: "remote" }), a }),
    {},
    (started) => equip(started, [{}]),
  );
  await reported(s, "a");
  expect(s.of("a")[1].results[0].trim().split("\n").toSorted()).toEqual([".git", ".gitignore", "a.txt", "src"]);
});
