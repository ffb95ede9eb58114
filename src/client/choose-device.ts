import { TabreelError } from "../core/errors";
import { emitNotices, type Emit } from "../core/events";
import {
  arithmeticOf,
  describeDevice,
  fastest,
  triesOwnKernels,
  unmetChoices,
  type Device,
  type DeviceLimits,
  type Speed,
} from "../engine/device";
import { DEFAULT_MEMORY, type BackendChoice, type KernelChoice, type PrecisionChoice } from "../request/schema";
import { findAdapter } from "./device/adapter";
import { integratedGpuNotice, oldSafariNotice, phoneMemory } from "./device/platform";
import { knownWasmSpeed, measureWasm, testOnnxruntime, testOwnKernels } from "./device/test-results";

/** Windows resets a GPU after about two seconds of one submission, and the desktop stutters long before. */
const MAX_RUN_SECONDS = 0.25;
/** An eighth of the wasm heap. */
const WASM_LIMITS: DeviceLimits = { largestBuffer: 2 ** 29, longestRun: Infinity };
const WASM: Device = { backend: "wasm" };

const SLOWNESS = "The demo model takes seconds there, but Wan 2.1 takes minutes for a 320×192 clip and hours at 480p.";

export type ChosenDevice = Device & { limits: DeviceLimits };

export interface DeviceChoices {
  backend: BackendChoice;
  precision?: PrecisionChoice | undefined;
  kernels?: KernelChoice | undefined;
}

/** Gives a tested WebGPU device, or the reason for not using one. */
async function tryWebGpu(
  { backend: choice, precision = "auto", kernels = "auto" }: DeviceChoices,
  signal: AbortSignal,
  emit: Emit,
): Promise<ChosenDevice | string> {
  if (choice === "wasm") return "The wasm backend was chosen";
  const adapter = await findAdapter();
  if (!adapter) return "This browser offers no WebGPU adapter";
  const { name, software, largestBuffer } = adapter;
  if (software && choice === "auto") return "This browser has WebGPU only in software";
  const { tunings, faults } = await testOnnxruntime(adapter, signal);
  if (tunings.length === 0) return `${name} failed the kernel self-test (${faults[faults.length - 1].reason})`;
  const own = triesOwnKernels(software, precision, kernels)
    ? (await testOwnKernels(adapter, tunings, signal)).tunings
    : [];
  const { device, speed } = fastest([...tunings, ...own], precision, kernels);
  const description = `WebGPU on ${name} (${describeDevice(device)})`;
  emit({ type: "device", backend: "webgpu", description, ...arithmeticOf(device) });
  if (software) {
    const message = "This WebGPU adapter is software, and far slower than wasm.";
    emit({ type: "notice", code: "software-adapter", message });
  }
  const integrated = integratedGpuNotice(adapter);
  if (integrated) emit({ type: "notice", ...integrated });
  return { ...device, limits: { largestBuffer, speed, longestRun: software ? Infinity : MAX_RUN_SECONDS } };
}

export async function chooseDevice(choices: DeviceChoices, signal: AbortSignal, emit: Emit): Promise<ChosenDevice> {
  const { backend, precision = "auto", kernels = "auto" } = choices;
  const oldSafari = oldSafariNotice();
  if (oldSafari) emit({ type: "notice", ...oldSafari });
  let chosen = await tryWebGpu(choices, signal, emit);
  if (typeof chosen === "string") {
    if (backend === "webgpu") throw new TabreelError("unsupported", `${chosen}. The wasm backend needs no GPU.`);
    emit({ type: "device", backend: "wasm", description: "WebAssembly on the CPU (fp32)", ...arithmeticOf(WASM) });
    emit({ type: "notice", code: "wasm", message: `${chosen}, so this runs on the CPU with wasm. ${SLOWNESS}` });
    chosen = { ...WASM, limits: { ...WASM_LIMITS, speed: await knownWasmSpeed(signal) } };
  }
  emitNotices(emit, unmetChoices(chosen, precision, kernels));
  return { ...chosen, limits: { ...chosen.limits, memory: phoneMemory() } };
}

/** In bytes. A budget above the default is the user's own word on what the device has. */
export function budgetOn({ memory = Infinity }: DeviceLimits, budget: number): number {
  return budget > 1e9 * DEFAULT_MEMORY ? budget : Math.min(budget, memory);
}

/** wasm has no variants to choose from, so it is timed only when someone wants an estimate. */
export async function withSpeed(
  chosen: ChosenDevice,
  signal: AbortSignal,
): Promise<ChosenDevice & { limits: { speed: Speed } }> {
  return { ...chosen, limits: { ...chosen.limits, speed: chosen.limits.speed ?? (await measureWasm(signal)) } };
}
