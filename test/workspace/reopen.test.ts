import { statSync, utimesSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { git } from "../../workspace/git.ts";
import { openWorktree } from "../../workspace/worktree.ts";
import { repository } from "./repository.ts";

test("opening an open worktree leaves a sound .git file alone, and mends a broken one", async () => {
  const worktree = await repository().worked({ "app.txt": "a" });
  const link = join(worktree.dir, ".git");
  await openWorktree(worktree);
  utimesSync(link, 1, 1);
  await openWorktree(worktree);
  expect(statSync(link).mtimeMs).toBe(1000);
  writeFileSync(link, "broken");
  await openWorktree(worktree);
  expect(await git(worktree.dir, ["show", "HEAD:app.txt"])).toBe("a");
});
