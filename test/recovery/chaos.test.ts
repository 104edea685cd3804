import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { playRound } from "../../chaos/round.ts";

const temporary = mkdtempSync(join(tmpdir(), "chaos-"));
afterAll(() => rmSync(temporary, { recursive: true, force: true, maxRetries: 5 }));

// One round on each provider.
test.runIf(process.platform === "linux").each([4, 5, 6, 7, 13])("round %i of chaos breaks no promise", async (seed) => {
  const { faults, happenings } = await playRound(seed, temporary, { kind: "tree" });
  expect(faults).toEqual([]);
  expect(happenings.some((word) => ["kill", "switch"].includes(word))).toBe(true);
});
