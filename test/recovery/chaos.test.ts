import { expect, test } from "vitest";
import { playRound } from "../../chaos/round.ts";

test.runIf(process.platform === "linux").each([3, 16])("round %i of landings breaks no promise", async (seed) => {
  const { faults, happenings } = await playRound(seed, { kind: "landing" });
  expect(faults).toEqual([]);
  expect(happenings).toEqual(expect.arrayContaining(["kill", "edit", "landed"]));
});

// One round on each provider.
test.runIf(process.platform === "linux").each([4, 5, 6, 7, 13])("round %i of chaos breaks no promise", async (seed) => {
  const { faults, happenings } = await playRound(seed, { kind: "tree" });
  expect(faults).toEqual([]);
  expect(happenings.some((word) => ["kill", "switch"].includes(word))).toBe(true);
});
