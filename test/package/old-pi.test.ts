import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { expect, test, vi } from "vitest";
import supervisorTree from "../../index.ts";
import { remedyFor } from "../../session/pi-private.ts";

test("on an old pi it loads, uses nothing but `on`, and says what it lacks", async () => {
  const on = vi.fn();
  supervisorTree({ on } as unknown as ExtensionAPI);
  expect(on.mock.calls).toEqual([["session_start", expect.any(Function)]]);
  await expect(on.mock.calls[0][1]()).rejects.toThrow(/lacks pi\.appendUsage/);
});

test("only a pi that is too old is to be updated", () => {
  expect(["0.73.1", "1.9.4"].map(remedyFor)).toEqual([1, 2].map(() => expect.stringMatching(/^Update pi to/)));
  for (const version of ["1.10.0", "1.12.0", "2.0.0"]) expect(remedyFor(version)).toMatch(/^Update pi-supervisor-tree/);
});
