// The example extensions that ship with pi.
import { existsSync, readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { PACKAGE } from "./home.ts";

const FOLDER = join(PACKAGE, "node_modules/@earendil-works/pi-coding-agent/examples/extensions");

/** They call a service on the network, or need packages that pi does not install. */
const ELSEWHERE = /^(?:custom-provider-|gondolin|with-deps|github-issue-autocomplete|jev-router)/;

export interface Example {
  name: string;
  path: string;
  /** The names of the tools that it registers. */
  tools: string[];
}

/** Those that stay on this machine, and hook events or have tools. */
export function examples(): Example[] {
  return readdirSync(FOLDER).flatMap((name) => {
    const path = name.endsWith(".ts") ? join(FOLDER, name) : join(FOLDER, name, "index.ts");
    const source = existsSync(path) && !ELSEWHERE.test(name) ? readFileSync(path, "utf8") : "";
    if (!/\bpi\.(?:on|registerTool)\(/.test(source)) return [];
    const named = source.includes("registerTool") ? source.matchAll(/^\s+name: "(\w+)"/gm) : [];
    const built = source.includes("registerTool") ? source.matchAll(/\bcreate(\w+)Tool(?:Definition)?\b/g) : [];
    return { name, path, tools: [...new Set([...named, ...built].map(([, tool = ""]) => tool.toLowerCase()))] };
  });
}

/** pi refuses to load two extensions that register one tool, so these are dealt into groups that can load together. */
export function compatibleGroups(all: Example[], size = Infinity): Example[][] {
  const groups: Example[][] = [];
  for (const example of all) {
    const fits = (group: Example[]): boolean =>
      group.length < size && !group.some(({ tools }) => tools.some((tool) => example.tools.includes(tool)));
    const group = groups.find(fits);
    if (group) group.push(example);
    else groups.push([example]);
  }
  return groups;
}

export const loading = (group: Example[]): string[] => group.flatMap(({ path }) => ["-e", path]);
