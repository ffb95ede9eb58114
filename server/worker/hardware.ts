import { logError } from "../../src/core/debug-log";
import { messageOf, TabreelError } from "../../src/core/errors";
import {
  describeDevice,
  fastest,
  triesOwnKernels,
  unmetChoices,
  withOwnKernels,
  type Device,
  type Tuning,
} from "../../src/engine/device";
import { openNativeRuntime } from "../../src/engine/ort/native";
import { examineConfigurations } from "../../src/engine/tuning/configurations";
import type { KernelChoice, PrecisionChoice } from "../../src/request/schema";
import type { Reporter } from "../reporter";
import { Executor } from "./executor";
import type { Hardware, SelfTestResult } from "./messages";

/** Nobody's desktop waits for a worker's GPU, but Windows still resets one after two seconds. */
export const MAX_RUN_SECONDS = 1;

interface HardwareChoice extends Pick<Hardware, "gpu" | "threads" | "memory"> {
  backend: "auto" | "webgpu" | "native";
  precision: PrecisionChoice;
  kernels?: KernelChoice | undefined;
}

/** Runs the kernel self-test as the browser does: a configuration that crashes costs only itself. */
export async function testAdapter(
  { gpu, backend, precision, kernels = "auto" }: Omit<HardwareChoice, "threads" | "memory">,
  signal: AbortSignal,
): Promise<SelfTestResult> {
  const software = backend === "webgpu" || gpu !== undefined;
  const results: SelfTestResult[] = [];
  const failures: unknown[] = [];
  const examine = async (device: Device): Promise<Tuning[]> => {
    const executor = new Executor();
    let result: SelfTestResult;
    try {
      result = (await executor.call({ examine: device, gpu, software }, signal)) as SelfTestResult;
    } catch (error) {
      signal.throwIfAborted();
      logError("The self-test", error);
      failures.push(error);
      return [];
    } finally {
      executor.end();
    }
    if (result.isSoftware && !software) throw new TabreelError("unsupported", `${result.name} is software.`);
    results.push(result);
    return result.tunings;
  };
  const tunings = await examineConfigurations(true, examine);
  if (results.length === 0) throw failures[0];
  const [adapter] = results;
  if (tunings.length === 0) throw new TabreelError("unsupported", `${adapter.name} failed the kernel self-test.`);
  const own = triesOwnKernels(adapter.isSoftware, precision, kernels) ? await examine(withOwnKernels(tunings)) : [];
  return { ...adapter, tunings: [...tunings, ...own] };
}

export async function chooseHardware(choice: HardwareChoice, reporter: Reporter): Promise<Hardware> {
  const { backend, precision, kernels = "auto", ...rest } = choice;
  try {
    if (backend !== "native") {
      const { name, isSoftware, largestBuffer, tunings } = await testAdapter(choice, reporter.signal);
      const { device, speed } = fastest(tunings, precision, kernels);
      reporter.say(`Running on WebGPU on ${name} (${describeDevice(device)})`);
      for (const { message } of unmetChoices(device, precision, kernels)) reporter.say(`Note: ${message}`);
      const longestRun = isSoftware ? Infinity : MAX_RUN_SECONDS;
      return { ...rest, device, adapter: name, limits: { largestBuffer, speed, longestRun } };
    }
  } catch (error) {
    if (backend === "webgpu" || rest.gpu !== undefined || reporter.signal.aborted) throw error;
    logError("The worker uses no GPU", error);
    reporter.say(`Note: no GPU is used, because ${messageOf(error).replace(/^[\w-]+: /, "")}`);
  }
  await openNativeRuntime(rest.threads);
  reporter.say("Running on the CPU, with the native runtime");
  return { ...rest, device: { backend: "wasm" }, limits: { largestBuffer: 2 ** 30, longestRun: Infinity } };
}
