import type { Supervisor } from "./supervisor.ts";

/** The full supervisor behind each one that the library has handed out. Tracing reads the tree through it. */
export const CORES = new WeakMap<object, Supervisor>();
