import { defineConfig } from "vitest/config";

/** `--mode checks` runs the long checks in place of the tests. */
export default defineConfig(({ mode }) => ({
  test: {
    include: [mode === "checks" ? "test/checks/*.check.js" : "test/**/*.test.js"],
    globalSetup: "test/support/global-setup.js",
    // Limits for a hung test on a slow machine, not speed targets.
    testTimeout: mode === "checks" ? 0 : 540_000,
    hookTimeout: mode === "checks" ? 0 : 120_000,
    maxWorkers: 2,
  },
}));
