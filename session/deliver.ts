/** The run's side of a delivery. */
import { lazily } from "../system/lazy.ts";
import type { CheckParts } from "./check.ts";
import type { Ending } from "./delivery.ts";
import type { CallHost } from "./launch.ts";

/** Tells the host that the answer is final, and runs each check that the host asks for. `signal` breaks a check off. */
export async function deliver(parts: CheckParts & { call: CallHost }, signal: AbortSignal): Promise<Ending> {
  const { call, transcript } = parts;
  let step = await call("deliver", { misses: transcript.misses });
  while (step.do === "check") {
    const { runCheck } = await lazily(() => import("./check.ts"));
    step = await call("checked", await runCheck(parts, step.command, signal));
  }
  return step;
}
