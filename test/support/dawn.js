/** WebGPU in Node, which unlike Chromium accepts lavapipe, the one software adapter with fp16. */
import { execFileSync, spawnSync } from "node:child_process";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { openRuntime } from "../../src/runtime/ort-runtime";

const MODULES = join(import.meta.dirname, "../../node_modules");
/** Dawn crashes if this is collected while a device lives. */
let gpu;

/** Asked in another process, because a driver that Dawn rejects leaves libraries loaded that break the next one. */
function hasAdapter() {
  const ask =
    'import("webgpu").then(async ({ create }) => process.exit((await (gpu = create([])).requestAdapter()) ? 0 : 1))';
  return spawnSync(process.execPath, ["--eval", ask], { cwd: import.meta.dirname }).status === 0;
}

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
  if (!hasAdapter()) useLavapipe();
  gpu = create([]);
  const adapter = await gpu.requestAdapter({ powerPreference: "high-performance" });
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
