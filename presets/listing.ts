import { oneLine, plain } from "../format.ts";
import { LISTING } from "../prompts/spawn.ts";
import type { Preset } from "./preset.ts";
import { capped } from "./text.ts";

const MAX_PRESETS = 40;
const MAX_PROBLEMS = 20;
const MAX_BODY_LENGTH = 12_000;

/** A search result as bounded text, for a model or a terminal. */
export function describePresets({ presets, problems }: { presets: Preset[]; problems: string[] }): string {
  const [first] = presets;
  const sections: string[] = [];
  if (!first) sections.push(LISTING.noPreset);
  else sections.push(presets.length === 1 ? inFull(first) : inBrief(presets));
  if (problems.length > 0) {
    const lines = problems.map((problem) => `- ${oneLine(problem, 400)}`);
    sections.push(["Load problems:", ...capped(lines, MAX_PROBLEMS)].join("\n"));
  }
  return sections.join("\n\n");
}

function inBrief(presets: Preset[]): string {
  // The bundled presets come last in precedence, but must not be the ones that a long list cuts off.
  const lines = presets
    .toSorted((a, b) => Number(b.source === "bundled") - Number(a.source === "bundled"))
    .map(({ name, source, description }) => `- ${name} (${source}): ${oneLine(description, 120)}`);
  return [LISTING.presets(presets.length), ...capped(lines, MAX_PRESETS, LISTING.narrowPresets)].join("\n");
}

function inFull({ name, source, body, tools, skills, limits, bounds, memory, ...settings }: Preset): string {
  const allowlists = {
    tools: tools?.length === 0 ? "none" : (tools ?? "the parent's"),
    skills: skills?.length === 0 ? "none" : skills,
    restrictedBy: [...new Set(limits?.map(({ key }) => key))],
  };
  const lines = Object.entries({ ...settings, memory: memory?.scope, ...allowlists, ...bounds }).flatMap(
    ([key, value]) => {
      const text = value === undefined || value === false ? "" : [value].flat().join(", ");
      const label = key.replace(/[A-Z]/g, (capital) => `_${capital.toLowerCase()}`);
      return text ? `${label}: ${oneLine(text, 2000)}` : [];
    },
  );
  const opening = plain(body.slice(0, MAX_BODY_LENGTH)).toWellFormed() + (body.length > MAX_BODY_LENGTH ? "…" : "");
  return [`Preset ${name} (${source})`, ...lines, "", opening].join("\n").trimEnd();
}
