interface Options {
  /** False: the wait does not keep the process alive. */
  ref?: boolean;
}

/** Settles as `work` does, or with undefined after `ms`. Late work is not stopped. */
export function waitAtMost<Value>(work: Promise<Value>, ms: number, options?: Options): Promise<Value | undefined> {
  return race(work, ms, () => undefined, options);
}

/** Settles as `work` does, or rejects with `message` after `ms`. Late work is not stopped. */
export function failAfter<Value>(work: Promise<Value>, ms: number, message: string, options?: Options): Promise<Value> {
  return race(work, ms, () => Promise.reject(new Error(message)), options);
}

/** Settles as `work` does, or rejects once the signal aborts. The work is not stopped. */
export function untilAborted<Value>(work: Promise<Value>, signal: AbortSignal): Promise<Value> {
  const aborted = Promise.withResolvers<never>();
  const abort = (): void => aborted.reject(signal.reason);
  if (signal.aborted) abort();
  signal.addEventListener("abort", abort);
  return Promise.race([work, aborted.promise]).finally(() => signal.removeEventListener("abort", abort));
}

function race<Value>(
  work: Promise<Value>,
  ms: number,
  whenLate: () => Value | Promise<Value>,
  { ref = true }: Options = {},
): Promise<Value> {
  const late = Promise.withResolvers<Value>();
  const timer = setTimeout(() => late.resolve(whenLate()), ms);
  if (!ref) timer.unref();
  return Promise.race([work, late.promise]).finally(() => clearTimeout(timer));
}
