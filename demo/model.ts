// Plays the parts. Each request replays a part over its transcript, so an interrupted agent keeps its place.
import { type ModelRequest, type Reply, textOf } from "../rig/model.ts";
import { PARTS, PROMPT, type Part, type Step } from "./parts.ts";

const POLITE = "Thanks! I am a scripted model and only know my part in this demo. `npm start` runs your own model.";

export const speaker = ({ task }: ModelRequest): string =>
  task.includes(PROMPT) ? "main" : (/Make test\/(\w+)\.mjs pass/.exec(task)?.[1] ?? "other");

export function nextReply(request: ModelRequest): Reply & { text: string } {
  const { messages } = request.body;
  const textsOf = (role: string): string[] => messages.filter((message) => message.role === role).map(textOf);
  const mail = textsOf("user").slice(1);
  const part = PARTS[speaker(request)]?.(mail.join("\n"));
  if (!part) return { text: POLITE };

  const step = replay(part, textsOf("tool"));
  const hasNewMail = mail.length > 0 && messages.at(-1)?.role === "user";
  const isFromPerson = hasNewMail && !/<agent-(?:notice|result)/.test(mail.at(-1) ?? "");
  if (!step.done) {
    const [line, ...calls] = step.value;
    return { text: isFromPerson ? `${POLITE}\n\n${line}` : line, calls };
  }
  return { text: isFromPerson ? POLITE : step.value };
}

/** Gives each step the output of its calls, up to the first step that has not been taken. */
function replay(part: Part, outputs: string[]): IteratorResult<Step, string> {
  let step = part.next();
  while (!step.done && outputs.length > 0) step = part.next(outputs.splice(0, step.value.length - 1).join("\n"));
  return step;
}
