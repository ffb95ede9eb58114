import { messageOf, TabreelError } from "../core/errors";
import type { Emit } from "../core/events";
import type { BackendChoice } from "../core/request";
import type { Device } from "../core/runtime";
import { recallDevice, rememberDevice } from "../storage/device-memory";
import { StageWorker } from "./stage-worker";

/** Raise it with the self-test's checks or onnxruntime's version, so that every adapter is tested again. */
const SELF_TEST_REVISION = 1;

const SLOWNESS = "The demo model takes seconds there, but Wan 2.1 takes minutes for a 320×192 clip and hours at 480p.";

interface Adapter {
  name: string;
  software: boolean;
  /** Changes with the GPU, its features and the browser's version. */
  key: string;
  /** From the fastest to the most cautious. */
  candidates: Device[];
}

async function findAdapter(): Promise<Adapter | undefined> {
  const gpu = navigator.gpu as GPU | undefined;
  const adapter = await gpu?.requestAdapter({ powerPreference: "high-performance" }).catch(() => null);
  if (!adapter) return undefined;
  const { vendor, architecture, device, description, isFallbackAdapter } = adapter.info;
  const name = [vendor, architecture, device, description].filter(Boolean).join(" ") || "an unnamed GPU";
  const cautious: Device[] = [true, false].map((fusedAttention) => ({
    backend: "webgpu",
    subgroups: false,
    fusedAttention,
  }));
  const fastest: Device[] = adapter.features.has("subgroups")
    ? [{ backend: "webgpu", subgroups: true, fusedAttention: true }]
    : [];
  return {
    name,
    software: isFallbackAdapter || /swiftshader|llvmpipe|lavapipe|basic render/i.test(name),
    key: JSON.stringify([SELF_TEST_REVISION, name, [...adapter.features].sort(), navigator.userAgent]),
    candidates: [...fastest, ...cautious],
  };
}

/** Gives the first configuration whose kernels are right, or else the fault of the last one. */
async function selfTest(adapter: Adapter, signal: AbortSignal): Promise<Device | string> {
  const known = await recallDevice(adapter.key);
  if (known) return known;
  let fault: string | undefined;
  for (const device of adapter.candidates) {
    // A worker cannot change its device's features, so each candidate gets its own.
    const worker = new StageWorker("self-test");
    fault = await worker.call(signal, (remote) => remote.findWrongKernel(device)).catch(messageOf);
    worker.end();
    signal.throwIfAborted();
    if (fault !== undefined) continue;
    await rememberDevice(adapter.key, device);
    return device;
  }
  return `${adapter.name} failed the kernel self-test (${fault})`;
}

/** Gives a tested WebGPU device, or the reason for not using one. */
async function tryWebGpu(choice: BackendChoice, signal: AbortSignal, emit: Emit): Promise<Device | string> {
  if (choice === "wasm") return "The wasm backend was chosen";
  const adapter = await findAdapter();
  if (!adapter) return "This browser offers no WebGPU adapter";
  if (adapter.software && choice === "auto") return "This browser has WebGPU only in software";
  const device = await selfTest(adapter, signal);
  if (typeof device === "string" || device.backend === "wasm") return device;
  const kernels = `${device.subgroups ? "with" : "no"} subgroups, ${device.fusedAttention ? "fused" : "plain"} attention`;
  emit({ type: "device", backend: "webgpu", description: `WebGPU on ${adapter.name} (fp32, ${kernels})` });
  if (adapter.software) {
    emit({
      type: "notice",
      code: "software-adapter",
      message: "This WebGPU adapter is software, and far slower than wasm.",
    });
  }
  return device;
}

export async function chooseDevice(choice: BackendChoice, signal: AbortSignal, emit: Emit): Promise<Device> {
  const result = await tryWebGpu(choice, signal, emit);
  if (typeof result !== "string") return result;
  if (choice === "webgpu") throw new TabreelError("unsupported", `${result}. The wasm backend needs no GPU.`);
  emit({ type: "device", backend: "wasm", description: "WebAssembly on the CPU (fp32)" });
  emit({ type: "notice", code: "wasm", message: `${result}, so this runs on the CPU with wasm. ${SLOWNESS}` });
  return { backend: "wasm" };
}
