/** WebGPU in Node, which unlike Chromium accepts lavapipe, the one software adapter with fp16. */
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { openRuntime } from "../../src/runtime/ort-runtime";

const MODULES = join(import.meta.dirname, "../../node_modules");
/** Dawn crashes if this is collected while a device lives. */
let gpu;

/** Without a GPU it needs Mesa 26, which is newer than Debian 12's. */
function useLavapipe() {
  const prefix = join(MODULES, ".cache/lavapipe");
  try {
    const install = ["create", "--yes", "--quiet", "--prefix", prefix, "--channel", "conda-forge", "mesa-lavapipe"];
    if (!existsSync(prefix)) execFileSync("micromamba", install, { stdio: ["ignore", 2, 2] });
  } catch (cause) {
    throw new Error("There is no GPU. Install micromamba, or name lavapipe 26 in VK_ICD_FILENAMES.", { cause });
  }
  const drivers = join(prefix, "share/vulkan/icd.d");
  process.env.VK_ICD_FILENAMES = join(drivers, readdirSync(drivers)[0]);
}

/** Gives this machine's adapter, and makes it the one that onnxruntime finds. */
async function openAdapter() {
  const { create, globals } = await import("webgpu");
  Object.assign(globalThis, globals);
  const request = () => (gpu = create([])).requestAdapter({ powerPreference: "high-performance" });
  const adapter = (await request()) ?? (useLavapipe(), await request());
  if (!adapter) throw new Error("Dawn found no adapter.");
  Object.defineProperty(globalThis, "navigator", { value: { gpu, userAgent: "" }, configurable: true });

  // Dawn rejects views of the shared memory that onnxruntime's heap is.
  const { writeBuffer } = GPUQueue.prototype;
  GPUQueue.prototype.writeBuffer = function (buffer, at, data, offset = 0, size) {
    const view = ArrayBuffer.isView(data) ? data : new Uint8Array(data);
    writeBuffer.call(this, buffer, at, view.slice(offset, size === undefined ? undefined : offset + size));
  };
  return adapter;
}

/** A process can do this once. */
export async function openDawn(device, { defaultLimits = false } = {}) {
  const adapter = await openAdapter();
  if (defaultLimits) {
    const { requestDevice } = GPUAdapter.prototype;
    GPUAdapter.prototype.requestDevice = function (descriptor) {
      return requestDevice.call(this, { ...descriptor, requiredLimits: {} });
    };
  }
  const ort = await import("onnxruntime-web/webgpu");
  const wasmBinary = readFileSync(join(MODULES, "onnxruntime-web/dist/ort-wasm-simd-threaded.asyncify.wasm"));
  Object.assign(ort.env.wasm, { wasmBinary, numThreads: 1 });
  ort.env.logLevel = "error";
  const runtime = await openRuntime(ort, device);
  return { adapter, ort, runtime, reference: await openRuntime(ort, { backend: "wasm" }) };
}
