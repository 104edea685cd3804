/** A refusal states its cause for anyone. What the model should do next follows in a frame, which the views leave out. */
import { notice } from "./frames.ts";

export const withAdvice = (cause: string, advice: string): string => `${cause} ${notice(advice)}`;

export const withoutAdvice = (refusal: string): string =>
  refusal.replace(/ <agent-notice>(?:(?!<agent-notice>)[^])*<\/agent-notice>\s*$/, "");
