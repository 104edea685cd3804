/** What a spawn demands of the agent's work, and where that work goes. */
import { statSync } from "node:fs";
import { resolve } from "node:path";
import { oneLine } from "../../format.ts";
import { checkCommand } from "../../presets/checks.ts";
import type { Preset } from "../../presets/preset.ts";
import { WRITING_TOOLS } from "../../presets/tool-names.ts";
import type { Contract } from "../../session/contract.ts";
import { checkSchema } from "../../session/schema.ts";
import type { AgentConfig } from "../config.ts";
import type { SpawnRequest } from "./arguments.ts";
import { withAdvice } from "../../prompts/advice.ts";

interface Setting {
  /** The new agent's tools. */
  tools: string[];
  cwd: string;
  parentHasBash: () => boolean;
}

export function contractOf(request: SpawnRequest, preset: Preset, setting: Setting): Contract | undefined {
  const { output, schema } = request;
  if (schema) checkSchema(schema);
  if (output) checkOutput(output, preset, setting);
  const verify = verifyOf(request, preset, setting);
  const json = preset.outputFormat === "json";
  const sections = preset.requiredSections;
  const isDemanding = output || schema || verify || json || sections.length > 0;
  return isDemanding ? { output, schema, json, sections, verify } : undefined;
}

/** Work that is to land is made in a worktree. A call that turns off a preset's `apply` keeps that worktree. */
export function isolationOf(request: SpawnRequest, preset: Preset): Pick<AgentConfig, "worktree" | "apply"> {
  if (!(request.apply ?? preset.apply)) return { worktree: request.worktree ?? preset.apply ?? preset.worktree };
  if (request.worktree === false) {
    const source = request.apply ? '"apply"' : `The preset ${preset.name} has "apply", which`;
    throw new Error(withAdvice(`${source} needs a worktree.`, 'Omit "worktree", or set "apply" to false.'));
  }
  return { worktree: true, apply: true };
}

function checkOutput(output: string, preset: Preset, { tools, cwd }: Setting): void {
  if (!tools.some((name) => WRITING_TOOLS.includes(name))) {
    throw new Error(
      withAdvice(
        `The preset ${preset.name} has no tool that writes here, so it cannot have an "output" file.`,
        "Omit that, or use another preset.",
      ),
    );
  }
  if (statSync(resolve(cwd, output), { throwIfNoEntry: false })?.isDirectory()) {
    throw new Error(`"output" must name a file, and ${oneLine(output)} is a directory.`);
  }
}

/** The command is the parent's, so the parent needs a shell and the agent does not. */
function verifyOf(request: SpawnRequest, preset: Preset, { parentHasBash }: Setting): string | undefined {
  if (request.verify !== undefined) checkCommand(request.verify);
  const asked = request.verify?.trim();
  const command = asked || preset.verify;
  if (!command || parentHasBash()) return command;
  const source = asked ? '"verify"' : `The preset ${preset.name} has "verify", which`;
  const remedy = asked ? "Omit it." : "Use another preset.";
  throw new Error(
    withAdvice(`${source} runs as a command of the agent's parent, and the parent has no bash tool.`, remedy),
  );
}
