import type { InferenceSession, Tensor as OrtTensor } from "onnxruntime-web/webgpu";
import { messageOf, required, TabreelError } from "../core/errors";
import type { Bindings, Device, Kernels, Program, Resident, Runtime } from "../core/runtime";
import type { Elements, Floats, Tensor } from "../core/tensor";
import { Graph } from "../graph/graph";
import { Gpu, withholdSubgroups } from "./gpu";
import type { Ort } from "./load-ort";

const WASM_OPTIONS: InferenceSession.SessionOptions = { executionProviders: ["wasm"], logSeverityLevel: 3 };
const WEBGPU_OPTIONS: InferenceSession.SessionOptions = {
  executionProviders: [{ name: "webgpu", storageBufferCacheMode: "simple" }],
  preferredOutputLocation: "gpu-buffer",
  logSeverityLevel: 3,
  // An operator with no WebGPU kernel is an error here, not a silent trip through the CPU.
  extra: { session: { disable_cpu_ep_fallback: "1" } },
};

class OrtResident implements Resident {
  constructor(
    readonly tensor: OrtTensor,
    private readonly gpu: Gpu | undefined,
    /** The buffer, if it is ours and not from ORT's pool. */
    private readonly buffer?: GPUBuffer,
  ) {}

  async read(): Promise<Tensor> {
    const data = this.tensor.getData();
    return { shape: this.tensor.dims, data: (await (this.gpu?.finish(data) ?? data)) as Floats };
  }

  dispose(): void {
    this.tensor.dispose();
    this.buffer?.destroy();
  }
}

function tensorOf(inputs: Bindings, name: string): OrtTensor {
  const input = inputs[name];
  return required(input instanceof OrtResident ? input.tensor : undefined, `the graph's input ${name}`);
}

function typeOf(data: Elements): "float32" | "int32" | "uint8" {
  if (data instanceof Float32Array) return "float32";
  return data instanceof Int32Array ? "int32" : "uint8";
}

function explainExhaustion(error: unknown): never {
  if (!/bad_alloc|failed to allocate|allocation failed|Can't allocate/i.test(messageOf(error))) throw error;
  throw new TabreelError("out-of-memory", "this clip does not fit in memory. Try a smaller or shorter one.");
}

class OrtRuntime implements Runtime {
  constructor(
    private readonly ort: Ort,
    readonly kernels: Kernels,
    private readonly gpu?: Gpu,
  ) {}

  async compile(onnx: Uint8Array): Promise<Program> {
    const { gpu } = this;
    const session = await this.ort.InferenceSession.create(onnx, gpu ? WEBGPU_OPTIONS : WASM_OPTIONS);
    return {
      async run(inputs: Bindings): Promise<Bindings> {
        const feeds = session.inputNames.map((name) => [name, tensorOf(inputs, name)] as const);
        const running = session.run(Object.fromEntries(feeds)).catch(explainExhaustion);
        const outputs = Object.entries(await (gpu?.finish(running) ?? running));
        return Object.fromEntries(outputs.map(([name, tensor]) => [name, new OrtResident(tensor, gpu)]));
      },
      dispose: () => session.release(),
    };
  }

  upload({ shape, data }: Tensor<Elements>): Resident {
    const { ort, gpu } = this;
    if (!gpu) return new OrtResident(new ort.Tensor(typeOf(data), data, shape), undefined);
    const buffer = gpu.createBuffer(data);
    return new OrtResident(ort.Tensor.fromGpuBuffer(buffer, { dataType: typeOf(data), dims: shape }), gpu, buffer);
  }
}

/** A worker can open one WebGPU runtime in its life. Ending the worker is what frees it. */
export async function openRuntime(ort: Ort, device: Device): Promise<Runtime> {
  if (device.backend === "wasm") return new OrtRuntime(ort, { fusedAttention: true, holdsScores: true });

  if (!device.subgroups) withholdSubgroups();
  const kernels = { fusedAttention: device.fusedAttention, holdsScores: !device.fusedAttention };
  // The device exists only while a session does, so this one is never released.
  const anchor = new Graph({ kernels });
  await ort.InferenceSession.create(anchor.output({ y: anchor.input("x", [1]).add(1) }).encode(), WEBGPU_OPTIONS);
  return new OrtRuntime(ort, kernels, new Gpu(await ort.env.webgpu.device));
}
