import { childRunner } from "../../../session/child.ts";
import type { CreateBackend } from "../backends.ts";

/** Runs each agent as a session inside pi's own process. */
export const createBackend: CreateBackend = ({ modelRuntime, reaper }) => ({
  run: childRunner({ modelRuntime, reaper, isShared: true }),
});
