import { test } from "vitest";
import { reviewsWithGit } from "../git/contract.ts";
import { equip } from "./stage.ts";

test("a remote reviewer reads diffs through the user's guards, and writes nothing", () =>
  reviewsWithGit({ runner: "remote" }, (s) => equip(s, [{}])));
