import { defineConfig } from "vitest/config";

/** Each of these modes runs its folder in place of the tests. */
const SUITES: Record<string, string | undefined> = {
  flows: "test/flows/*.flow.js",
  media: "test/media/*.media.js",
  checks: "test/checks/*.check.js",
};

export default defineConfig(({ mode }) => ({
  test: {
    include: [SUITES[mode] ?? "test/**/*.test.js"],
    globalSetup: "test/support/global-setup.js",
    // Limits for a hung test on a slow machine, not speed targets.
    testTimeout: mode === "checks" ? 0 : 540_000,
    hookTimeout: mode === "checks" ? 0 : 120_000,
    maxWorkers: 2,
  },
}));
