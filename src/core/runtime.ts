/** All that a stage knows about what runs its graphs. */
import type { Elements, Tensor } from "./tensor";

/** The ways of writing a graph that depend on the device. */
export interface Kernels {
  fusedAttention: boolean;
  /** Whether attention holds its whole score matrix in memory. */
  holdsScores: boolean;
}

/** A configuration that has passed the self-test. */
export type Device = { backend: "wasm" } | { backend: "webgpu"; subgroups: boolean; fusedAttention: boolean };

/** A tensor where the runtime computes: in a GPU buffer on WebGPU. */
export interface Resident {
  read(): Promise<Tensor>;
  dispose(): void;
}

export type Bindings = Record<string, Resident>;

export interface Program {
  /** Ignores inputs that the graph does not take. The caller owns the outputs. No two runs may overlap. */
  run(inputs: Bindings): Promise<Bindings>;
  /** Its outputs live in its memory, so they must be disposed of first. */
  dispose(): Promise<void>;
}

export interface Runtime {
  readonly kernels: Kernels;
  compile(onnx: Uint8Array): Promise<Program>;
  upload(tensor: Tensor<Elements>): Resident;
}

export function disposeAll(...groups: Bindings[]): void {
  for (const group of groups) for (const resident of Object.values(group)) resident.dispose();
}

/** An async map that never overlaps its calls, as a runtime requires. */
export async function inTurn<T, R>(items: readonly T[], work: (item: T, index: number) => Promise<R>): Promise<R[]> {
  const results: R[] = [];
  for (const [index, item] of items.entries()) results.push(await work(item, index));
  return results;
}
