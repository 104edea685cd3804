import type { ExtensionAPI } from "@earendil-works/pi-coding-agent";
import { expect, test, vi } from "vitest";
import supervisorTree from "../../index.ts";

test("on an old pi it loads, uses nothing but `on`, and says which pi it needs", async () => {
  const on = vi.fn();
  supervisorTree({ on } as unknown as ExtensionAPI);
  expect(on.mock.calls).toEqual([["session_start", expect.any(Function)]]);
  await expect(on.mock.calls[0][1]()).rejects.toThrow(/lacks pi\.appendUsage.*Update pi to/);
});
