import { setTimeout as sleep } from "node:timers/promises";
import { messageOf, oneLine } from "../format.ts";
import { type Span, refOf } from "../workspace/branch.ts";
import { git, lookUp } from "../workspace/git.ts";
import type { Remark } from "../notes.ts";
import { withoutPasswords } from "./environment.ts";

const RETRY_MS = [300, 1500];

/** Nobody is there to type a password, and a transfer that has stalled must fail. */
const UNATTENDED = {
  SSH_ASKPASS: "false",
  SSH_ASKPASS_REQUIRE: "force",
  GIT_ASKPASS: "false",
  GIT_HTTP_LOW_SPEED_LIMIT: "1",
  GIT_HTTP_LOW_SPEED_TIME: "60",
};

/** Flags that override the user's git config, so that only the named refs are transferred. */
const FLAGS = {
  push: ["--no-follow-tags", "--no-signed", "--recurse-submodules=no", "--quiet"],
  fetch: ["--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-maintenance", "--quiet"],
  "ls-remote": [],
};

export interface Transfer {
  cwd: string;
  url: string;
  flags?: string[];
  refs: string[];
}

/** Runs a git command that talks to the remote. Its error holds no password. */
export async function transferOnce(
  command: keyof typeof FLAGS,
  { cwd, url, flags = [], refs }: Transfer,
): Promise<void> {
  await git({ cwd, env: UNATTENDED }, [command, ...FLAGS[command], ...flags, "--", url, ...refs]).catch(
    (error: unknown) => {
      throw new Error(oneLine(withoutPasswords(messageOf(error)), 600));
    },
  );
}

export async function transfer(command: keyof typeof FLAGS, what: Transfer): Promise<void> {
  for (const ms of RETRY_MS) {
    try {
      return await transferOnce(command, what);
    } catch {
      await sleep(ms);
    }
  }
  return transferOnce(command, what);
}

/** Tells a URL from a path as git does: `host:path` counts as a URL. */
export const isUrl = (text: string): boolean => /^[^/]*:/.test(text);

/** Where another agent's branch is put for the run whose own ref is `ref`. */
export const refBeside = (ref: string, branch: string): string => `${ref}-${branch}`;

/** The spans as they were last applied in a repository, less those that never were. */
export async function appliedOf(repo: string, spans: Span[]): Promise<Span[]> {
  const tips = await Promise.all(spans.map(({ branch }) => lookUp(repo, refOf("applied", branch))));
  return spans.flatMap((span, index) => (tips[index] ? { ...span, tip: tips[index] } : []));
}

/** Where a run's code is. `ref` on `url` points at `tip`, and is the only ref that this run may move. */
export interface Code extends Span {
  url: string;
  ref: string;
  /** The snapshot of the checkout, and the commit that the agent's first run began on. */
  snapshot: string;
  start: string;
  hasSubmodules: boolean;
}

/** Says that the run's ref is now at `commit`, which holds all the files that the following messages describe. */
export interface Checkpoint {
  commit: string;
  /** The commit that the changes are measured from. */
  base: string;
  /** What the agent has applied of the branches that it was sent. */
  applied: Span[];
  remarks: Remark[];
}
