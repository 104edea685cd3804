import { git, inBytes } from "./git.ts";

/** The text of a blob, given by its id or as `<tree>:<name>`, with one character for each byte. "" if there is none. */
export async function textAt(repo: string, blob: string): Promise<string> {
  const answer = await git(inBytes(repo), ["cat-file", "--batch"], `${blob}\n`);
  return /^\w+ blob \d+\n([^]*)/.exec(answer)?.[1] ?? "";
}
