// The project of a round of landings: its files, and the commands that agents and their checks run on them.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Home } from "../../rig/home.ts";
import { range } from "../../rig/script.ts";

/** Every agent adds a line at its end, so they conflict. The user adds lines too, and rewrites the title. */
export const LIST = "list.txt";
/** An untracked file of the user's, which gets a line at each edit. A check sees from it how recent its files are. */
export const DIARY = "diary.txt";
/** Under the home: a line for each edit that the user has finished, and the folder where checks leave their traces. */
export const EDITS = "edits";
export const CHECKS = "checks";

export const titleOf = (edit: number): string => `title ${String(edit).padStart(3, "0")}\n`;
export const FIRST_LIST = `${titleOf(0)}${range(6).join("\n")}\n`;

export const lineOf = (name: string): string => `line of ${name}`;
/** Several, so that a kill can fall between two of them. */
export const filesOf = (name: string): string[] => range(8).map((index) => `${name}-${index}.txt`);

/** Any of the commands can run again after a crash, and then changes nothing more. */
export const workCommand = (name: string, leftBehind?: "broken" | "claim"): string =>
  [
    `for file in ${filesOf(name).join(" ")}; do echo ${name} > $file; done`,
    `grep -qx '${lineOf(name)}' ${LIST} || echo '${lineOf(name)}' >> ${LIST}`,
    ...(leftBehind ? [`touch ${leftBehind}-${name}`] : []),
    `echo WORKED-${name}.`,
  ].join("; ");

const clashOf = (name: string): string => `{ [ -e claim-${name} ] && [ $(ls claim-* | wc -l) -gt 1 ]; }`;

/** Keeps both sides of a conflict, and removes what fails the check. */
export const fixCommand = (name: string): string =>
  [
    `awk '!/^(<<<<<<<|=======|>>>>>>>)/ && !seen[$0]++' ${LIST} > "$HOME/${name}.draft"`,
    `mv "$HOME/${name}.draft" ${LIST}`,
    `rm -f broken-${name}`,
    `${clashOf(name)} && rm claim-${name}`,
    `echo FIXED-${name}.`,
  ].join("; ");

export const checkCommand = (name: string): string => `sh "$HOME/check.sh" ${name}`;

/** It fails on an agent's `broken` file, and on two claims that pass alone. It does not look for markers. */
export const CHECK_SCRIPT = `
echo >> "$HOME/${CHECKS}/checking"
sleep 0.05
if [ -e broken-$1 ] || ${clashOf("$1")}; then echo "It is broken."; exit 1; fi
echo "$1;$(wc -l < ${DIARY});$(wc -l < "$HOME/${EDITS}");$(tr '\\n' ';' < ${LIST})" >> "$HOME/${CHECKS}/checked"
`;

/** One run of the check that passed. */
export interface Pass {
  agent: string;
  /** Its files held every edit that the user had made by its end. */
  isCurrent: boolean;
  lines: string[];
}

export function passesIn(home: Home): Pass[] {
  const records = readFileSync(join(home.root, CHECKS, "checked"), "utf8").split("\n");
  return records.filter(Boolean).map((record) => {
    const [agent = "", seen, made, ...lines] = record.split(";");
    return { agent, isCurrent: Number(seen) >= Number(made), lines };
  });
}
