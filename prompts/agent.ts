/** What an agent is told about its own task. */

const AGENT_ROLE =
  "You are a background agent, working on one task for another agent. Your last reply is all that it will see, so make that a complete report. Commands that you leave running in the background are killed when you finish.";
export const roleWith = (instructions = ""): string => `${AGENT_ROLE}\n\n${instructions}`.trim();

export const INTERRUPTED_CALL = "This call was interrupted, and may have taken effect. Check before you repeat it.";
export const RESUME =
  "You were interrupted, and your last step may have taken effect. Any commands that you had left running are gone. Go on with your task from where you were.";
export const NOBODY_ANSWERS = "Nobody can answer this. Decide yourself, and state your assumption in your report.";
export const HANDED_BACK = "Handed off.";

export const AFTER_COMPACTION = "Your conversation was compacted. Go on with your task from where you were.";
export const EMPTY_REPLY = "Your reply held no answer. Go on with your task, or give your final report now.";
/** Stands between the parts of a report. */
export const LATER = "[later]";

export const LOOP = {
  warning: (tools: string[]): string =>
    `You have made the same ${tools.join(", ")} calls ten times, with the same results. If you go on, you will be stopped. Try another way, or report what blocks you. To poll, sleep a second or more between tries.`,
  cause: (tools: string[]): string =>
    `It kept making the same ${tools.join(", ")} calls with the same results, even after a warning.`,
};

export const forkNote = (role: string): string =>
  `You are now a separate agent with a copy of the conversation above. Its other tasks and agents are not yours: do only the task below.\n\n${role}`;

export const correction = (problems: string[]): string =>
  `Your answer is not accepted yet:\n${problems.map((problem) => `- ${problem}`).join("\n")}\nFix that, then give your whole final answer again.`;

export const DEMANDS = {
  output: (path: string): string => `Write your result to the file ${path}, and keep your reply to a line or two.`,
  json: "Your final reply must be JSON, and nothing else.",
  schema: (schema: object): string => `It must match this JSON Schema: ${JSON.stringify(schema)}`,
  sections: (titles: string[]): string => `Your result must have these Markdown headings: ${titles.join(", ")}.`,
  verify: (command: string): string =>
    `When you give your final answer, the supervisor runs this command on your final files, and it must pass: ${command}`,
};

/** How an answer falls short of those demands. */
export const MISSES = {
  output: (path: string): string => `The file ${path} was not written with the agent's own tools, or is empty.`,
  json: (cause: string): string => `The reply is not JSON: ${cause}`,
  schema: "The reply does not match the schema.",
  uncheckable:
    "The reply could not be checked against the schema in time. Most likely a string does not match its pattern.",
  section: (title: string): string => `The heading "${title}" is missing.`,
};
