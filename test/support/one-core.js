/**
 * Runs before each file. On two cores, with two files at once, onnxruntime's threads spend as long spinning as
 * computing. So there a file's browsers get one core, and start one thread.
 */
import { readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { expect } from "vitest";

/** These cover the threads: in the app, behind the service worker, in the SDK's builds and in the CLI. */
const WITH_THREADS = /\/(app\.test|commands\.test|offline\.flow|static-site\.flow|sdk\.flow|released\.flow)\.js$/;

if (process.platform === "linux" && availableParallelism() === 2 && !WITH_THREADS.test(expect.getState().testPath)) {
  const [, ...cores] = /^Cpus_allowed_list:\s*(\d+)\D(\d+)$/m.exec(readFileSync("/proc/self/status", "utf8"));
  process.env.LEAN_CORE = cores[process.env.VITEST_POOL_ID % 2];
}
