/** What an agent is told when it has more room than before. */
import type { LimitName } from "../domain.ts";

export const limitRaised = (limit: LimitName): string =>
  `Your ${limit} limit has been raised. Any earlier notice to finish early for it no longer holds.`;
