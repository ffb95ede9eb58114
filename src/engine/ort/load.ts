import { TabreelError } from "../../core/errors";
import { ortFiles } from "./ort-files";
import type { Ort } from "./types";

export type { Ort };

const MAX_THREADS = 16;

let compiled: WebAssembly.Module | undefined;

/** Takes the module that another worker compiled, which saves fetching and compiling 18 to 27 MB in each. */
export function reuseOrtModule(module: WebAssembly.Module): void {
  compiled = module;
}

async function compile(url: string, isGzipped: boolean): Promise<WebAssembly.Module> {
  const response = await fetch(url);
  const { ok, status, body } = response;
  if (!ok || !body) throw new TabreelError("download-failed", `${url} answered with HTTP ${status}.`);
  const binary = isGzipped ? new Response(body.pipeThrough(new DecompressionStream("gzip"))) : response;
  return WebAssembly.compile(await binary.arrayBuffer());
}

/** onnxruntime takes bytes, and no compiled module. So it gets empty ones, which then stand for the module. */
function placeholderFor(module: WebAssembly.Module): ArrayBuffer {
  const { instantiate } = WebAssembly;
  WebAssembly.instantiate = (async (source: BufferSource, imports?: WebAssembly.Imports) =>
    source.byteLength === 0
      ? { module, instance: await instantiate(module, imports) }
      : instantiate(source, imports)) as typeof instantiate;
  return new ArrayBuffer(0);
}

/**
 * Loads the native WebGPU build, which also holds the CPU kernels. The package's default build is the
 * older JSEP backend, whose attention needs tens of gigabytes at 480p.
 */
export async function loadOrt(
  backend: "webgpu" | "wasm",
  onCompiled?: (module: WebAssembly.Module) => void,
): Promise<Ort> {
  const jspi = "Suspending" in WebAssembly;
  const ort = jspi ? await import("onnxruntime-web/jspi") : await import("onnxruntime-web/webgpu");
  const { mjs, wasm } = await ortFiles(jspi);
  if (!compiled) {
    // `vite.config.ts` says why the other build is gzipped.
    compiled = await compile(wasm, !jspi);
    onCompiled?.(compiled);
  }
  ort.env.wasm.wasmPaths = { mjs };
  ort.env.wasm.wasmBinary ??= placeholderFor(compiled);
  const threaded = backend === "wasm" && crossOriginIsolated;
  ort.env.wasm.numThreads = threaded ? Math.min(navigator.hardwareConcurrency, MAX_THREADS) : 1;
  ort.env.logLevel = "error";
  return ort;
}
