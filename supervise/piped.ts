/** pi joins piped input and `@file` arguments to the front of the first prompt, where they hide a command. */
import { piArguments } from "../host/pi-arguments.ts";

export interface HiddenCommand {
  /** As typed, without the slash. */
  name: string;
  args: string;
  /** What pi put in front of the command. */
  piped: string;
}

/** The command in pi's first argument, if `prompt` is that argument with something in front. */
export function hiddenCommandIn(prompt: string): HiddenCommand | undefined {
  const { messages } = piArguments();
  const [first = ""] = messages;
  const [, name, args = ""] = /^\/(\S+)(.*)$/s.exec(first) ?? [];
  if (!name || !prompt.endsWith(first) || messages.includes(prompt)) return undefined;
  return { name, args, piped: prompt.slice(0, -first.length).trim() };
}
