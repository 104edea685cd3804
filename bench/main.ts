// Runs the benchmarks of this folder. To add one, write NAME.bench.ts with a default export `(options: Options) => …`.
import { readdirSync } from "node:fs";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import { choose, type Options } from "./kit.ts";

const USAGE =
  "npm run bench -- [name…] [--contenders a,b] [--shape name] [--provider name] [--sizes 8,64] [--rounds 5] [--profile folder]";

function whole(flag: string, text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new Error(`--${flag} takes whole numbers above 0, not "${text}".`);
  return Number(text);
}

try {
  const text = { type: "string" } as const;
  const { values, positionals } = parseArgs({
    allowPositionals: true,
    options: { contenders: text, shape: text, provider: text, sizes: text, rounds: text, profile: text },
  });
  const options: Options = {
    rounds: whole("rounds", values.rounds ?? "5"),
    sizes: values.sizes?.split(",").map((size) => whole("sizes", size)),
    contenders: values.contenders?.split(","),
    shape: values.shape,
    provider: values.provider,
    profile: values.profile && resolve(values.profile),
  };
  const files = readdirSync(import.meta.dirname).filter((file) => file.endsWith(".bench.ts"));
  const all = Object.fromEntries(files.map((file) => [file.replace(".bench.ts", ""), file]));
  for (const [, file] of choose("benchmark", all, positionals.length > 0 ? positionals : Object.keys(all))) {
    const benchmark = (await import(`./${file}`)) as { default: (options: Options) => Promise<void> };
    await benchmark.default(options);
  }
} catch (error) {
  console.error(`${String(error)}\nUsage: ${USAGE}`);
  process.exitCode = 1;
}
