/** Runs a small graph on fixed inputs, on a device and on the CPU, and says how far apart the two are. */
import { seededNoise } from "../../core/noise";
import type { Bits } from "../../core/quantization";
import { sizeOf, sumOfSquares, type Elements, type Floats, type Tensor } from "../../core/tensor";
import type { KernelOptions } from "../device";
import type { Graph, Value } from "../graph/graph";
import type { Port } from "../graph/onnx";
import { define, type Params } from "../graph/params";
import { evaluate as runOnce, type Runtime } from "../runtime";

/** Correct fp32 kernels stay under 1e-5. The mildest fault seen is 5e-3. */
export const FLOAT_TOLERANCE = 2e-4;

export interface Check {
  bits?: Bits;
  /** Reshapes the standard normal values of the float inputs that it names. */
  inputs?: Record<string, (value: number, channel: number) => number>;
  build: (p: Params, graph: Graph) => Value;
}

/** A DiT's matmuls: small weights, and activations that are small but for a few channels. */
export const REAL_SCALES: NonNullable<Check["inputs"]> = {
  x: (value, channel) => value * (channel % 512 === 5 ? 0.6 : 0.03),
  "weight:scales": (value) => 3e-4 + 1e-4 * Math.abs(value),
  bias: (value) => 1e-3 * value,
};

/** A DiT's attention, with heads of 128: keys have an offset in common, and one channel of each head stands out. */
export const REAL_ATTENTION_SCALES: NonNullable<Check["inputs"]> = {
  q: (value, channel) => value * (channel % 128 === 9 ? 3 : 0.7),
  k: (value, channel) => value + 4 * Math.sin(channel),
  v: (value, channel) => value * (channel % 128 === 9 ? 20 : 1),
};

function fixedInput({ name, type, shape }: Port, seed: number, { inputs }: Check): Tensor<Elements> {
  const values = seededNoise(seed)(Math.max(sizeOf(shape), 16)).slice(0, sizeOf(shape));
  const [adjust, width] = [inputs?.[name], shape[shape.length - 1]];
  if (type === "float32") return { shape, data: adjust ? values.map((value, i) => adjust(value, i % width)) : values };
  const integers = values.map((value) => Math.abs(value) * 1e4);
  return { shape, data: type === "uint8" ? new Uint8Array(integers) : new Int32Array(integers).map((n) => n % 32) };
}

export function graphOf({ bits, build }: Check, kernels: KernelOptions): Graph {
  return define({ kernels, bits, allowsOwnKernels: true }, (p, graph) => ({ y: build(p, graph) }));
}

/** Keeps each check's inputs and the CPU's result, as several variants of a kernel take the same check. */
export class Checker {
  private readonly cases = new Map<Check, { inputs: Record<string, Tensor<Elements>>; expected: Floats }>();

  constructor(
    private readonly candidate: Runtime,
    private readonly reference: Runtime,
  ) {}

  async errorOf(check: Check, kernels = this.candidate.kernels): Promise<number> {
    let known = this.cases.get(check);
    if (!known) {
      const graph = graphOf(check, this.reference.kernels);
      const inputs = Object.fromEntries(graph.inputs.map((port, seed) => [port.name, fixedInput(port, seed, check)]));
      this.cases.set(check, (known = { inputs, expected: await evaluate(this.reference, graph, inputs) }));
    }
    return relativeError(await evaluate(this.candidate, graphOf(check, kernels), known.inputs), known.expected);
  }
}

export async function evaluate(
  runtime: Runtime,
  graph: Graph,
  tensors: Record<string, Tensor<Elements>>,
): Promise<Floats> {
  const program = await runtime.compile(graph);
  const { data } = await runOnce(runtime, (inputs) => program.run(inputs), tensors);
  await program.dispose();
  return data;
}

export function relativeError(actual: Floats, expected: Floats): number {
  return Math.sqrt(sumOfSquares(actual.map((value, i) => value - expected[i])) / sumOfSquares(expected));
}
