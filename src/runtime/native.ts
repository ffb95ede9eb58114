import { messageOf, TabreelError } from "../core/errors";
import { kernelsOf, type Runtime } from "../core/runtime";
import type { Ort } from "./ort";
import { OrtRuntime } from "./ort-runtime";

/** A worker's owner installs it, so neither the bundler nor the type checker may need it. */
const PACKAGE = "onnxruntime-node";

/** The CPU in Node, several times faster than wasm. `threads` defaults to one for each core. */
export async function openNativeRuntime(threads = 0): Promise<Runtime> {
  const ort = await (import(/* @vite-ignore */ PACKAGE) as Promise<Ort>).catch((error: unknown) => {
    const advice = `Install it with: npm install --ignore-scripts ${PACKAGE}`;
    throw new TabreelError("unsupported", `the native runtime did not load. ${advice} (${messageOf(error)})`);
  });
  return new OrtRuntime(ort, kernelsOf({ backend: "wasm" }), {
    executionProviders: ["cpu"],
    intraOpNumThreads: threads,
    logSeverityLevel: 3,
    // Each graph has threads of its own, which would otherwise spin while the next graph runs.
    extra: { session: { force_spinning_stop: "1" } },
  });
}
