import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { onTestFinished, vi } from "vitest";
import { PresetCatalog } from "../../presets/catalog.ts";
import { write as writeAt } from "../../rig/home.ts";

/** A temporary home directory with a project in it. Objects are written as JSON. */
export function folder(files = {}) {
  const home = realpathSync(mkdtempSync(join(tmpdir(), "presets-")));
  vi.stubEnv("HOME", home);
  onTestFinished(() => {
    vi.unstubAllEnvs();
    rmSync(home, { recursive: true });
  });
  const at = (path: string) => join(home, path);
  const write = (path: string, content: string | object) => writeAt(at(path), content);
  for (const [path, content] of Object.entries({ "project/src/a.txt": "", ...files })) write(path, content);
  const catalog = (options = {}) =>
    new PresetCatalog({
      cwd: at("project"),
      agentDir: at(".pi/agent"),
      packages: () => [],
      offered: () => [],
      trusted: () => true,
      ...options,
    });
  return { at, write, catalog };
}

export const presetText = (frontmatter = "", body = "ROLE") => `---\n${frontmatter}\n---\n${body}\n`;
