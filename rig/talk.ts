// More words for scenes: whole exchanges, and what to read out of them.
import type { Call, Reply } from "./model.ts";
import type { Scene } from "./scene.ts";
import { calls, create, until, wait } from "./script.ts";

export const tell = (id: string, message: string, options: object = {}): Call => [
  "message_agent",
  { id, message, ...options },
];
export const put = (path: string, content = "text"): Call => ["write", { path, content }];
export const script = (code: string): Call => ["codemode", { code }];

/** Two replies: one that starts the agent, and one that waits for it. */
export const delegate = (name: string, options: object = {}): Reply[] => [
  calls(create(name, options)),
  calls(wait(name)),
];

export { billOf } from "./model.ts";

/** The frame of the named agent's latest result in `text`, up to its end. Empty if there is none. */
export const resultOf = (text: string, name: string): string =>
  text
    .split("<agent-result ")
    .findLast((frame) => frame.split("\n", 1)[0]?.includes(` name="${name}" `))
    ?.split("</agent-result>")[0] ?? "";

/** Resolves to that frame once the main conversation has been told it. */
export const reported = (s: Scene, name: string): Promise<string> =>
  until(`the result of ${name}`, () => resultOf(s.heard(), name));

/** Resolves once the main conversation has ended this many runs. */
export const rested = (s: Scene, runs = 1): Promise<unknown> =>
  until(`run ${runs} to end`, () => s.pi.events.filter(({ type }) => type === "agent_settled").length >= runs);
