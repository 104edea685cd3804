import { parseArgs } from "@earendil-works/pi-coding-agent";

let parsed: ReturnType<typeof parseArgs> | undefined;

/** pi's own command line. pi tells extensions only of their own flags, not of `--tools` or `--approve`, say. */
export const piArguments = (): Readonly<ReturnType<typeof parseArgs>> => (parsed ??= parseArgs(process.argv.slice(2)));
