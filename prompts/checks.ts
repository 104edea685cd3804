/** What an agent is told about the command that checks its work. */

export const verifyDemand = (command: string): string =>
  `When you give your final answer, the supervisor runs this command on your final files, and it must pass: ${command}`;
