// Plays the team's parts. Each request replays a part over its transcript, so an interrupted agent keeps its place.
import { type ModelRequest, type Reply, textOf } from "../rig/model.ts";
import { KEYS, PROMPT, TEAM } from "./team.ts";

const POLITE = "Thanks! I am a scripted model and only know my part in this demo. `npm start` runs your own model.";

export const speaker = ({ task }: ModelRequest): string =>
  task.includes(PROMPT) ? "main" : (/You are the (\w+)\./.exec(task)?.[1] ?? "other");

export function nextReply(request: ModelRequest): Reply & { text: string } {
  const { messages } = request.body;
  const textsOf = (role: string): string[] => messages.filter((message) => message.role === role).map(textOf);
  const who = speaker(request);
  const part = TEAM[who]?.({ task: request.task, mail: textsOf("user").slice(1).join("\n") });
  if (!part) return { text: POLITE };

  const step = textsOf("tool").reduce((_, output) => part.next(output), part.next());
  // Main gets the lead's report as a message. Anyone else who gets one has heard from the person.
  const spokenTo = who !== "main" && request.turn > 0 && messages.at(-1)?.role === "user";
  const preface = spokenTo ? `${POLITE}\n\n` : "";
  if (!step.done) return { text: preface + step.value[0], calls: [step.value[1]] };
  const saidBefore = textsOf("assistant").some((text) => text.includes(step.value));
  if (!saidBefore) return { text: preface + step.value };
  if (who !== "main" || !request.fresh.includes("<agent-result")) return { text: POLITE };
  return { text: `Noted. ${step.value === KEYS ? "The lead is still at work." : step.value}` };
}
