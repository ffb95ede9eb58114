/** All that a stage knows about what runs its graphs. */
import type { Elements, Shape, Tensor } from "../core/tensor";
import type { KernelOptions } from "./device";
import type { Graph } from "./graph/graph";

/** A tensor where the runtime computes: in a GPU buffer on WebGPU. */
export interface DeviceTensor {
  read(): Promise<Tensor>;
  /** Copies as much of `source` as fits, from this tensor's element `offset` on, without leaving the device. */
  write(offset: number, source: DeviceTensor): void;
  dispose(): void;
}

export type Bindings = Record<string, DeviceTensor>;

export interface Program {
  /** Ignores inputs that the graph does not take. The caller owns the outputs. No two runs may overlap. */
  run(inputs: Bindings): Promise<Bindings>;
  /** Writes as much of each output as fits into the target of its name, from that one's element `offset` on. */
  runInto(inputs: Bindings, targets: Bindings, offset?: number): Promise<void>;
  /** Its outputs live in its memory, so they must be disposed of first. */
  dispose(): Promise<void>;
}

/** A program's `run`, with its weights bound. */
export type BoundProgram = Program["run"];

export interface Runtime {
  readonly kernels: KernelOptions;
  /** Whether its kernels can be fp16. */
  readonly hasHalf: boolean;
  /** Whether it is WebGPU on the CPU. */
  readonly isSoftware: boolean;
  compile(graph: Graph): Promise<Program>;
  /** `replaced` is an earlier upload of the same size, whose buffer the new one takes over. */
  upload(tensor: Tensor<Elements>, replaced?: DeviceTensor): DeviceTensor;
  zeros(shape: Shape): DeviceTensor;
  /** A run returns while the GPU may still be at it. This waits until it is not. */
  idle(): Promise<void>;
}

export function disposeAll(...groups: Bindings[]): void {
  for (const group of groups) for (const tensor of Object.values(group)) tensor.dispose();
}

export function uploadAll(runtime: Runtime, tensors: Record<string, Tensor<Elements>>): Bindings {
  return Object.fromEntries(Object.entries(tensors).map(([name, tensor]) => [name, runtime.upload(tensor)]));
}

/** Uploads the inputs, runs a program that has one output, and reads that back. */
export async function evaluate(
  runtime: Runtime,
  run: BoundProgram,
  tensors: Record<string, Tensor<Elements>>,
): Promise<Tensor> {
  const inputs = uploadAll(runtime, tensors);
  const outputs = await run(inputs);
  const result = await Object.values(outputs)[0].read();
  disposeAll(inputs, outputs);
  return result;
}

/** Runs a layer that takes `x` and gives `y`, which then replaces `state.x`. */
export async function applyLayer(layer: Program, inputs: Bindings, state: Bindings): Promise<void> {
  const { y } = await layer.run({ ...inputs, ...state });
  state.x.dispose();
  state.x = y;
}

/** `Program.runInto`, for outputs that could not be computed in place. */
export function copyInto(outputs: Bindings, targets: Bindings, offset: number): void {
  for (const [name, output] of Object.entries(outputs)) targets[name].write(offset, output);
  disposeAll(outputs);
}
