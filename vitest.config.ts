import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    // Most tests start real pi, which takes a core of its own.
    maxWorkers: 2,
    testTimeout: 120_000,
    hookTimeout: 60_000,
    projects: [
      { extends: true, test: { name: "local", include: ["test/**/*.test.ts"], exclude: ["test/remote/**"] } },
      { extends: true, test: { name: "remote", include: ["test/remote/**/*.test.ts"] } },
    ],
    coverage: {
      // V8 sees only the test process. The other folders run inside a spawned pi: tested, but not measured.
      include: [
        "domain.ts",
        "format.ts",
        "supervisor/**/*.ts",
        "{presets,models,storage}/**/*.ts",
        "workspace/**/*.ts",
      ],
      reporter: ["text", "html"],
    },
  },
});
