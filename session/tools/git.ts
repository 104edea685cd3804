/** The `git` tool, with which an agent that has no shell reads diffs and history. */
import { Type } from "typebox";
import { oneLine } from "../../format.ts";
import { WORDING } from "../../prompts/tools.ts";
import { withAdvice } from "../../prompts/advice.ts";

export const GIT_TOOL = {
  name: "git",
  label: "git",
  description: WORDING.git.tool,
  parameters: Type.Object({ args: Type.Array(Type.String(), { description: WORDING.git.args }) }),
  prepareArguments: prepareGitArguments,
};

const SUBCOMMANDS = ["diff", "show", "log", "blame", "status"];
const MAX_COMMAND_LENGTH = 20_000;

/**
 * The long options that only select or format. This is an allowlist because git accepts abbreviations and gains
 * options. No short option of these commands writes or runs anything, except `status -v`.
 */
const OPTIONS = new Set(
  `abbrev abbrev-commit abbrev-ref after ahead-behind all all-match ancestry-path anchored author author-date-order
  basic-regexp before binary boundary branch branches cached cc check cherry cherry-mark cherry-pick children color
  color-moved color-words combined-all-paths committer compact-summary cumulative date date-order decorate
  decorate-refs decorate-refs-exclude default-prefix dense diff-algorithm diff-filter dirstat dst-prefix exclude
  exit-code extended-regexp find-copies find-copies-harder find-object find-renames first-parent fixed-strings follow
  format full-diff full-history full-index function-context glob graph grep histogram ignore-all-space
  ignore-blank-lines ignore-cr-at-eol ignore-matching-lines ignore-rev ignore-revs-file ignore-space-at-eol
  ignore-space-change ignored incremental inter-hunk-context invert-grep irreversible-delete left-only left-right
  line-porcelain long mailmap max-count max-parents merge merge-base merges min-parents minimal name-only name-status
  no-abbrev no-abbrev-commit no-color no-decorate no-ext-diff no-merges no-notes no-patch no-prefix no-renames
  no-show-signature no-textconv no-walk not notes numstat oneline parents patch patch-with-raw patch-with-stat patience
  perl-regexp pickaxe-all pickaxe-regex porcelain pretty quiet raw reflog regexp-ignore-case relative relative-date
  remotes renames reverse right-only root short shortstat show-email show-name show-number show-stash
  simplify-by-decoration simplify-merges since skip source sparse src-prefix staged stat stat-count stat-name-width
  stat-width summary tags text topo-order unified until untracked-files use-mailmap walk-reflogs word-diff
  word-diff-regex`.split(/\s+/),
);

/** Settings through which a repository could make a reading command run a program or write. */
const SETTINGS = [
  "core.fsmonitor=",
  "core.hooksPath=/dev/null",
  "core.splitIndex=false",
  "diff.submodule=short",
  "status.submoduleSummary=false",
  "log.diffMerges=separate",
  "log.showSignature=false",
  ...["gpg", "gpg.x509", "gpg.ssh"].map((section) => `${section}.program=/dev/null`),
];

/**
 * A shell function that wraps git so that it only reads. It lists and disables the repository's filters, gives `diff` a
 * copy of the index (which `diff` always rewrites), and keeps a partial clone from fetching.
 */
const READING_GIT = `unalias git 2>/dev/null || :
git() (
export GIT_OPTIONAL_LOCKS=0 GIT_NO_LAZY_FETCH=1 GIT_ALLOW_PROTOCOL= NO_FILTER=
verb=$1; shift
case $verb in
status) set -- status --ignore-submodules=dirty "$@";;
blame) set -- blame --no-textconv "$@";;
*) set -- "$verb" --no-ext-diff --no-textconv --no-color --ignore-submodules=dirty "$@";;
esac
if [ "$verb" = diff ] && copy=$(mktemp); then
trap 'rm -f "$copy"' EXIT
cp -p "$(command git rev-parse --git-path index 2>/dev/null)" "$copy" 2>/dev/null && export GIT_INDEX_FILE="$copy"
fi
set -f; IFS='
'
for key in $(command git config --name-only --get-regexp '^filter\\.'); do set -- "--config-env=$key=NO_FILTER" "$@"; done
command git --no-pager ${SETTINGS.map((setting) => `-c ${setting}`).join(" ")} "$@"
)`;

/** The call as a person would type it, which is what the user's guards see. Throws unless it only reads. */
export function gitCommand(args: string[]): string {
  const [subcommand = "", ...rest] = args;
  if (!SUBCOMMANDS.includes(subcommand)) {
    throw new Error(`args must start with one of ${SUBCOMMANDS.join(", ")}, not "${oneLine(subcommand, 60)}".`);
  }
  // What follows `--` is checked too, since an option before it can take the `--` as its value.
  const refused = rest.find((arg) => !onlyReads(subcommand, arg));
  if (refused !== undefined) {
    throw new Error(withAdvice(`This tool only reads, and does not take "${oneLine(refused, 60)}".`, "Leave it out."));
  }
  const command = ["git", ...args].map(quoted).join(" ");
  if (command.length > MAX_COMMAND_LENGTH) throw new Error(`args are over ${MAX_COMMAND_LENGTH} characters long.`);
  return command;
}

/** What a shell runs for a `gitCommand` that the guards have passed: the same, with git kept from running programs. */
export const gitScript = (command: string): string => `${READING_GIT}\n${command}`;

function onlyReads(subcommand: string, arg: string): boolean {
  if (arg.includes("\0")) return false;
  // These placeholders check a signature, with gpg.
  if (/^--(?:format|pretty)=.*%[-+ ]?G/s.test(arg)) return false;
  if (arg.startsWith("--")) return arg === "--" || OPTIONS.has(arg.slice(2).replace(/=.*/s, ""));
  // The diff of `status -v` runs textconv programs, and no option turns that off.
  return subcommand !== "status" || !/^-.*v/s.test(arg);
}

/** Guards match on the text, so a word is quoted only where a shell would change it. */
const quoted = (word: string): string =>
  /^[\w@%+:,./-][\w@%+:,./=~-]*$/.test(word) && !/[=:]~/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;

/** Models also send one string, or start with `git` and `--no-pager` as they would in a shell. */
function prepareGitArguments(input: unknown): { args: string[] } {
  const { args, command, ...others } = (input ?? {}) as Record<string, unknown>;
  const [unknown] = Object.keys(others);
  if (unknown) throw new Error(`There is no option "${oneLine(unknown, 60)}". The only option is args.`);
  const given = [command ?? [], args ?? []].flat().map(String);
  const words = given.length === 1 ? wordsOf(given.join("")) : given;
  const start = words.findIndex((word) => word !== "git" && word !== "--no-pager");
  return { args: words.slice(Math.max(0, start)) };
}

function wordsOf(line: string): string[] {
  const words = line.match(/(?:"[^"]*"|'[^']*'|\S)+/g) ?? [];
  return words.map((word) => word.replace(/"([^"]*)"|'([^']*)'/g, "$1$2"));
}
