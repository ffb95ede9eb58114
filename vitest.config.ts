import { defineConfig } from "vitest/config";
import { BaseSequencer, type TestSpecification } from "vitest/node";

const [TESTS, FLOWS, MEDIA] = ["test/**/*.test.js", "test/flows/*.flow.js", "test/media/*.media.js"];

/** Each of these modes runs its files in place of the tests. */
const SUITES: Record<string, string[] | undefined> = {
  flows: [FLOWS],
  media: [MEDIA],
  all: [TESTS, FLOWS, ...(process.env.MEDIA ? [MEDIA] : [])],
  checks: ["test/checks/*.check.js"],
};

/** Roughly from the longest files to the shortest, so that both workers end together. */
const ORDER = [
  /\/(webgpu|remote|cli|talk|other-browsers)\.flow/,
  /\.media\./,
  /\.flow\./,
  /\/test\/(browser|cli)\//,
  /\/test\/parity\//,
  /./,
];

class LongestFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rankOf = ({ moduleId }: TestSpecification): number => ORDER.findIndex((pattern) => pattern.test(moduleId));
    return (await super.sort(files)).sort((a, b) => rankOf(a) - rankOf(b));
  }
}

export default defineConfig(({ mode }) => ({
  test: {
    include: SUITES[mode] ?? [TESTS],
    globalSetup: "test/support/global-setup.js",
    setupFiles: mode === "checks" ? [] : "test/support/one-core.js",
    // Limits for a hung test on a slow machine, not speed targets.
    testTimeout: mode === "checks" ? 0 : 540_000,
    hookTimeout: mode === "checks" ? 0 : 120_000,
    // Deleting a whole run's scratch files holds up the end of the last worker.
    teardownTimeout: 300_000,
    expect: { poll: { timeout: 120_000 } },
    // It imports a .wasm file, which Node 20 cannot do without Vite.
    server: { deps: { inline: ["chardetng-wasm"] } },
    maxWorkers: 2,
    sequence: { sequencer: LongestFirst },
  },
}));
